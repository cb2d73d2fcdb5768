package kudopkg

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
)

// operator returns the files of a package, below dir.
func operator(dir, name, version, tasks string) map[string]string {
	return map[string]string{
		dir + "operator.yaml": fmt.Sprintf("name: %s\noperatorVersion: %s\ntasks: [{name: a, kind: Apply, spec: {resources: [sub/a.yaml]}}, %s]\nplans: {deploy: {}}\n",
			name, version, tasks),
		dir + "params.yaml":          "parameters:\n- {name: COUNT, default: 3}\n- {name: LIST, type: array, default: [a]}\n- {name: NEEDED}\n",
		dir + "templates/sub/a.yaml": "kind: ConfigMap\napiVersion: v1\n",
	}
}

func needs(name string) string {
	return fmt.Sprintf("{name: child, kind: KudoOperator, spec: {package: %q}}", name)
}

func merge(all ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, one := range all {
		maps.Copy(merged, one)
	}
	return merged
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tgz archives files, followed by bare headers.
func tgz(t testing.TB, content map[string]string, headers ...*tar.Header) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		must(t, writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(content[name]))}))
		_, err := writer.Write([]byte(content[name]))
		must(t, err)
	}
	for _, header := range headers {
		must(t, writer.WriteHeader(header))
	}
	must(t, zipped.Close())
	return archive.Bytes()
}

func write(t *testing.T, content map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func loadPath(t *testing.T, content map[string]string, path string) (*Bundle, error) {
	t.Helper()
	return new(Loader).Load(t.Context(), Source{Path: path}, Options{Dir: write(t, content)})
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestEveryFormGivesTheSamePackage(t *testing.T) {
	plain := operator("op/", "db", "1.0.0", "")
	want, err := loadPath(t, plain, "op")
	must(t, err)
	spec := want.Root().Spec
	if got := Effective(&spec, nil); !maps.Equal(got, map[string]string{"COUNT": "3", "LIST": "- a\n"}) {
		t.Errorf("defaults are %q", got)
	}
	if !Declared(&spec, "NEEDED").IsRequired() || spec.Templates["sub/a.yaml"] == "" {
		t.Errorf("incomplete spec: %+v", spec)
	}
	windows := map[string]string{}
	for name, text := range plain {
		windows[name] = "\xef\xbb\xbf" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	for form, content := range map[string]map[string]string{
		"BOM and CRLF":    windows,
		"other files":     merge(plain, map[string]string{"op/README.md": "x", "op/templates/notes.txt": "x"}),
		"archive":         {"op": string(tgz(t, operator("./", "db", "1.0.0", "")))},
		"wrapped archive": {"op": string(tgz(t, merge(plain, map[string]string{"op/templates/._a.yaml": "\x00"})))},
	} {
		got, err := loadPath(t, content, "op")
		must(t, err)
		if got.Digest != want.Digest {
			t.Errorf("%s gives %+v", form, got.Root())
		}
	}
}

func TestFaultyPackagesAreRefused(t *testing.T) {
	good := operator("", "db", "1.0.0", "")
	archive := func(headers ...*tar.Header) map[string]string {
		return map[string]string{"op": string(tgz(t, good, headers...))}
	}
	dir := func(version, tasks string) map[string]string { return operator("op/", "db", version, tasks) }
	many := make([]*tar.Header, maxEntries)
	for i := range many {
		many[i] = &tar.Header{Name: fmt.Sprint(i)}
	}
	for _, c := range []struct {
		content map[string]string
		want    string
	}{
		{archive(&tar.Header{Name: "../up"}), "outside its directory"},
		{archive(&tar.Header{Name: "a/../../up"}), "outside its directory"},
		{archive(&tar.Header{Name: "/root"}), "outside its directory"},
		{archive(&tar.Header{Name: "templates/b.yaml", Typeflag: tar.TypeSymlink, Linkname: "../../up"}), "is a link"},
		{archive(&tar.Header{Name: "./params.yaml"}), "twice"},
		{archive(&tar.Header{Name: "huge", Size: maxUnpacked}), "passes the limit"},
		{archive(&tar.Header{Name: "short", Size: 10}), "unexpected EOF"},
		{archive(many...), "passes the limit"},
		{map[string]string{"op": strings.Repeat("x", maxFile+1)}, "passes the limit"},
		{map[string]string{"op": "<html>not found</html>"}, "not a .tgz"},
		{map[string]string{"op": string(tgz(t, operator("", "db", "1.0.0", needs("../other"))))}, "outside the archive"},
		{map[string]string{"op/README.md": ""}, "operator.yaml is missing"},
		{merge(dir("1", ""), map[string]string{"op/params.yaml": "parameters: ["}), "params.yaml: "},
		{dir("1.0.0+Build", ""), "cannot name a Kubernetes object"},
		{dir("1", "{name: b, kind: Apply, spec: {resources: [b.yaml]}}"), "templates/b.yaml, which is missing"},
		{dir("1", "{name: b, kind: Aply}"), "unknown kind"},
		{dir("1", needs("zookeeper")), "set repo"},
		{merge(dir("1", needs("../b")), operator("b/", "b", "1", needs("../op"))), "db-1 → b-1 → db-1"},
	} {
		_, err := loadPath(t, c.content, "op")
		wantError(t, err, c.want)
	}
}

func TestDependenciesComeFirstAndAreNamedForTheController(t *testing.T) {
	content := merge(operator("", "top", "1", needs("./middle")), operator("middle/", "middle", "2", needs("../leaf.tgz")),
		map[string]string{"leaf.tgz": string(tgz(t, operator("", "leaf", "3", "")))})
	for path, content := range map[string]map[string]string{".": content, "all.tgz": {"all.tgz": string(tgz(t, content))}} {
		bundle, err := loadPath(t, content, path)
		must(t, err)
		var got []string
		for _, pkg := range bundle.Packages {
			got = append(got, fmt.Sprint(pkg.VersionName(), Dependencies(&pkg.Spec)))
		}
		if want := []string{"leaf-3[]", "middle-2[leaf-3]", "top-1[middle-2]"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

// A repository serves files that a test may change.
type repository struct {
	url   string
	files sync.Map
}

func newRepository(t *testing.T) *repository {
	t.Helper()
	r := &repository{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if content, ok := r.files.Load(request.URL.Path); ok {
			_, _ = w.Write(content.([]byte))
		} else {
			http.NotFound(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// publish replaces the repository's releases of the operator db.
func (r *repository) publish(t *testing.T, tasks string, versions ...string) {
	t.Helper()
	index := "apiVersion: v1\nentries:\n  db:\n"
	for _, version := range versions {
		archive := tgz(t, operator("", "db", version, tasks))
		r.files.Store("/"+version+".tgz", archive)
		index += fmt.Sprintf("  - {operatorVersion: %s, urls: [dead.tgz, %[1]s.tgz], digest: %q}\n", version, data.Checksum(archive))
	}
	r.files.Store("/index.yaml", []byte(index))
}

func TestAPinHoldsUntilTheSourceExcludesIt(t *testing.T) {
	repo := newRepository(t)
	repo.publish(t, "", "1.9.0", "1.10.0")
	load := func(source Source, pins []Pin) (*Bundle, error) {
		return new(Loader).Load(t.Context(), source, Options{CacheDir: t.TempDir(), Pins: pins})
	}
	open, linked := Source{Name: "db", Repo: repo.url}, Source{URL: repo.url + "/1.10.0.tgz"}
	first, err := load(open, nil)
	must(t, err)
	repo.publish(t, "", "1.9.0", "1.10.0", "2.0.0")
	for _, c := range []struct {
		version string
		pins    []Pin
		want    string
	}{
		{"", nil, "2.0.0"},
		{"", first.Pins, "1.10.0"},
		{"1.9.0", first.Pins, "1.9.0"},
		{"", []Pin{{Name: "db", Version: "1.9.0"}}, "1.9.0"},
	} {
		got, err := load(Source{Name: "db", Repo: repo.url + "/", Version: c.version}, c.pins)
		must(t, err)
		if got.Root().Spec.Version != c.want {
			t.Errorf("version %q with pins %v gives %s, want %s", c.version, c.pins, got.Root().Spec.Version, c.want)
		}
	}
	byURL, err := load(linked, nil)
	must(t, err)
	repo.publish(t, "{name: b, kind: Dummy}", "1.10.0")
	_, err = load(open, first.Pins)
	wantError(t, err, "when first used")
	_, err = load(linked, byURL.Pins)
	wantError(t, err, "set checksum to accept")
	_, err = load(Source{Name: "db", Repo: repo.url, Version: "7"}, nil)
	wantError(t, err, "no db 7; it has 1.10.0")
	_, err = load(Source{Name: "dbb", Repo: repo.url}, nil)
	wantError(t, err, `no operator "dbb"`)
	repo.files.Store("/1.10.0.tgz", tgz(t, operator("", "db", "1.10.0", "")))
	_, err = load(open, nil)
	wantError(t, err, "the index says")
}

func TestAnAppVersionChoosesAmongReleases(t *testing.T) {
	repo := newRepository(t)
	index := "apiVersion: v1\nentries:\n  db:\n"
	for _, app := range []string{"3.4.0", "3.10.0"} {
		files := operator("", "db", "1.0.0", "")
		files["operator.yaml"] += "appVersion: " + app + "\n"
		repo.files.Store("/"+app+".tgz", tgz(t, files))
		index += fmt.Sprintf("  - {operatorVersion: 1.0.0, appVersion: %s, urls: [%[1]s.tgz]}\n", app)
	}
	repo.files.Store("/index.yaml", []byte(index))
	load := func(app string) (*Bundle, error) {
		return new(Loader).Load(t.Context(), Source{Name: "db", Repo: repo.url, AppVersion: app}, Options{CacheDir: t.TempDir()})
	}
	for app, want := range map[string]string{"": "3.10.0", "3.4.0": "3.4.0"} {
		got, err := load(app)
		must(t, err)
		if got.Root().Spec.AppVersion != want {
			t.Errorf("app version %q gives %s, want %s", app, got.Root().Spec.AppVersion, want)
		}
	}
	_, err := load("9.0.0")
	wantError(t, err, "9.0.0")
}

func TestADamagedCacheIsIgnored(t *testing.T) {
	repo := newRepository(t)
	repo.publish(t, "", "1.0.0")
	source, options := Source{Name: "db", Repo: repo.url}, Options{CacheDir: t.TempDir()}
	first, err := new(Loader).Load(t.Context(), source, options)
	must(t, err)
	options.Pins = first.Pins
	cached := filepath.Join(string(cacheIn(options.CacheDir)), first.Pins[0].Digest+".tgz")
	must(t, os.WriteFile(cached, []byte("half"), 0o600))
	again, err := new(Loader).Load(t.Context(), source, options)
	must(t, err)
	if again.Digest != first.Digest {
		t.Error("the package changed")
	}
}

func TestAFailedDownloadHidesCredentials(t *testing.T) {
	address := strings.Replace(newRepository(t).url, "//", "//user:hunter2@", 1) + "/db.tgz?token=hunter2"
	_, err := new(Loader).Load(t.Context(), Source{URL: address}, Options{CacheDir: t.TempDir()})
	wantError(t, err, "404")
	if !errors.As(err, new(*DownloadError)) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
