package helm

import (
	"cmp"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/helmpath"
	"helm.sh/helm/v4/pkg/registry"
	repo "helm.sh/helm/v4/pkg/repo/v1"
)

// What `helm repo add` and `helm registry login` have stored applies to a source that
// has no credentials of its own.

func registryLogins() string {
	return cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath(registry.CredentialsFileBasename))
}

func addedRepositories() []*repo.Entry {
	added, err := repo.LoadFile(cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml")))
	if err != nil { // Most machines have none.
		return nil
	}
	return added.Repositories
}

func (s source) withLogin() source {
	for _, added := range addedRepositories() {
		if s.Repo == "" || s.Username+s.Password != "" || strings.TrimSuffix(added.URL, "/") != strings.TrimSuffix(s.Repo, "/") {
			continue
		}
		s.Username, s.Password = added.Username, added.Password
		if authority, err := os.ReadFile(added.CAFile); err == nil && s.CACertificate == "" {
			s.CACertificate = string(authority)
		}
	}
	return s
}

// repositoryAlias is NAME for "@NAME" and "alias:NAME", and otherwise empty.
func repositoryAlias(repository string) string {
	for _, prefix := range []string{"@", "alias:"} {
		if name, ok := strings.CutPrefix(repository, prefix); ok {
			return name
		}
	}
	return ""
}

// asDependency completes a source that has the repository of a Chart.yaml.
func (s source) asDependency() (source, error) {
	s.below = ""
	if name := repositoryAlias(s.Repo); name != "" {
		s.Repo = ""
		for _, added := range addedRepositories() {
			if added.Name == name {
				s.Repo = added.URL
			}
		}
		if s.Repo == "" {
			return s, refuseChart("the dependency %s is in the repository %q: give its URL in Chart.yaml, or run `helm repo add`", s.Name, name)
		}
	}
	s = s.withOCIFolded()
	return s, s.validateRemote()
}
