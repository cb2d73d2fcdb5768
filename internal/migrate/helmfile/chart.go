package helmfile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/migrate"
)

func (r *release) chart() any {
	at := cmp.Or(r.get("chart"), r.node).at
	alias, name, _ := strings.Cut(r.Chart, "/")
	local := localfs.Resolve(r.state.dir, r.Chart)
	repository := r.repository(alias)
	switch {
	case strings.HasPrefix(r.Chart, "oci://"):
		return r.remoteChart(map[string]any{"url": r.Chart}, r.registryOf(r.Chart), r.ChartVersion)
	case strings.HasPrefix(r.Chart, "http") && strings.Contains(r.Chart, "://") && !strings.Contains(r.Chart, "@"):
		return map[string]any{"url": r.Chart}
	case isRemote(r.Chart):
		return r.draft.Todo(at, "chart", "a chart cannot be fetched from this kind of address. Download it, and write its path here")
	case migrate.IsDir(local) && !migrate.IsFile(filepath.Join(local, "Chart.yaml")) && repository == nil:
		return r.draft.Todo(at, "chart", "%s has no Chart.yaml, so helmfile makes a chart of it. The nearest equivalent is a `kubernetes` node "+
			"with `files`, to which the objects have to be handed over", r.Chart)
	case migrate.IsFile(filepath.Join(local, "Chart.yaml")) || migrate.IsFile(local):
		return r.draft.Path(local)
	case repository == nil:
		return r.draft.Todo(at, "chart", "%s is neither a chart on disk nor in a known repository. Write the chart here", r.Chart)
	}
	address := strings.TrimSuffix(repository.get("url").String(), "/")
	sample, _ := r.marks.sample(address)
	if repository.get("oci").String() == "true" || strings.HasPrefix(sample, "oci://") {
		address = "oci://" + strings.TrimPrefix(address, "oci://") + "/" + name
		return r.remoteChart(map[string]any{"url": r.address(repository, address)}, repository, r.lockedVersion(name))
	}
	if !strings.HasPrefix(sample, "http") && !tokenPattern.MatchString(address) {
		return r.draft.Todo(repository.at, "chart "+name, "the repository %s needs a plugin of Helm's. Download %s, and write its path here", alias, name)
	}
	return r.remoteChart(map[string]any{"repo": r.address(repository, address), "name": name}, repository, r.lockedVersion(name))
}

func (r *release) address(repository *node, address string) any {
	r.draft.ConcealLogin(r.marks.text(address))
	return migrate.MapStrings(r.marks.text(address), func(text string) any {
		return r.draft.WithoutPassword(repository.at, text, migrate.VariableName(repository.get("name").String()+" password"))
	})
}

// repository looks in this helmfile, then in the others, and then among those of `helm repo add`.
func (r *release) repository(alias string) *node {
	named := func(n *node) bool { return n.get("name").String() == alias }
	all := slices.Concat(r.state.get("repositories").list(), r.repositories)
	if i := slices.IndexFunc(all, named); i >= 0 {
		return all[i]
	}
	added := r.readYAML(cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))).get("repositories").list()
	if i := slices.IndexFunc(added, named); i >= 0 {
		// Its login applies as it did.
		return (&node{at: r.at}).with("url", added[i].get("url")).with("name", added[i].get("name"))
	}
	return nil
}

// registryOf returns the repository whose login an oci:// address uses, or nil.
func (r *release) registryOf(address string) *node {
	for _, repository := range r.state.get("repositories").list() {
		host, _, _ := strings.Cut(repository.get("url").String(), "/")
		if repository.get("oci").String() == "true" && strings.HasPrefix(address, "oci://"+host+"/") {
			return repository
		}
	}
	return nil
}

// readYAML returns nil for a file that cannot be used.
func (r *reader) readYAML(name string) *node {
	text, _ := r.renderFile(name, nil)
	if documents, _ := r.marks.parse(text); len(documents) > 0 {
		return documents[0]
	}
	return nil
}

// lockedVersion is the one that `helmfile deps` has recorded, or else the release's.
func (r *release) lockedVersion(chart string) string {
	stem := strings.TrimSuffix(filepath.Base(r.state.file), templateExtension)
	name := localfs.Resolve(r.state.dir, cmp.Or(r.state.get("lockFilePath").String(), strings.TrimSuffix(stem, filepath.Ext(stem))+".lock"))
	if !localfs.Exists(name) {
		return r.ChartVersion
	}
	wanted, err := semver.NewConstraint(cmp.Or(r.marks.insist(r.at, "a locked version", r.ChartVersion), "*"))
	for _, locked := range r.readYAML(name).get("dependencies").list() {
		version, bad := semver.NewVersion(locked.get("version").String())
		if locked.get("name").String() == chart && err == nil && bad == nil && wanted.Check(version) {
			return locked.get("version").text
		}
	}
	r.draft.Require(r.draft.Todo(r.at, "lock", "%s has no version of %s that fits. Check the chart's version", filepath.Base(name), chart), r.nodeName)
	return r.ChartVersion
}

func (r *release) remoteChart(chart map[string]any, repository *node, version string) map[string]any {
	if version == "" && r.flag("devel", false) {
		version = ">0.0.0-0"
	}
	if url, _ := chart["url"].(string); strings.Contains(version+url, "@sha256:") {
		r.draft.Require(r.draft.Todo(r.at, "digest", "a chart cannot be named by its digest. Name its version, whose digest the node then pins"), r.nodeName)
	}
	if version != "" {
		chart["version"] = r.marks.text(version)
		r.draft.Reveal(chart["version"])
	}
	if r.flag("plainHttp", false) || repository.get("plainHttp").String() == "true" {
		chart["plainHTTP"] = true
	}
	if repository == nil {
		return chart
	}
	r.reviewSettings(repository, "name url oci username password caFile plainHttp passCredentials", r.nodeName)
	for _, field := range []string{"username", "password"} {
		if value := r.credential(repository, field); value != nil {
			chart[field] = value
		}
	}
	if file := repository.get("caFile"); !file.isEmpty() {
		name := localfs.Resolve(r.state.dir, r.marks.insist(file.at, "caFile", file.text))
		if text, err := migrate.ReadText(name); err != nil {
			chart["caCertificate"] = r.draft.Todo(file.at, "ca", "caFile cannot be read: %v. Write the certificate here", migrate.Cause(err))
		} else {
			chart["caCertificate"] = migrate.Named{Name: filepath.Base(name), Value: r.draft.FileText(file.at, name, string(text))}
		}
	}
	return chart
}

// credential falls back on a variable such as STABLE_PASSWORD, as helmfile does.
func (r *release) credential(repository *node, field string) any {
	variable := strings.ToUpper(strings.ReplaceAll(repository.get("name").String(), "-", "_") + "_" + field)
	given := repository.get(field)
	if given.isEmpty() {
		if os.Getenv(variable) == "" {
			return nil
		}
		return r.draft.SecretFromEnv(repository.at, variable, "")
	}
	value := r.resolveRefs(given.at, r.state.dir, r.marks.text(given.text))
	if field == "username" {
		return value
	}
	if _, written := value.(string); written {
		return r.draft.Withhold(given.at, variable, value)
	}
	r.draft.Conceal(value)
	return value
}
