package terraform_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

// A server is the other end of the http backend, at /state/NAME, and of the module
// registry registry.test. It serves $WORK/git to whoever gives the password in it.
type server struct {
	mu       sync.Mutex
	states   map[string][]byte
	locks    map[string][]byte
	modules  map[string][]byte
	writes   int
	readOnly bool
	hosted   hosted
}

type serverKey struct{}

func startServer(env *testscript.Env) error {
	s := &server{states: map[string][]byte{}, locks: map[string][]byte{}, modules: map[string][]byte{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/state/{name}", s.state)
	mux.HandleFunc("GET /modules/acme/thing/any/versions", s.versions)
	mux.HandleFunc("GET /modules/acme/thing/any/{version}/download", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Terraform-Get", fmt.Sprintf("http://%s/zips/%s/module.zip", r.Host, r.PathValue("version")))
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("GET /zips/{version}/module.zip", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(s.modules[r.PathValue("version")])
	})
	mux.HandleFunc("GET /git/", func(w http.ResponseWriter, r *http.Request) {
		want, _ := os.ReadFile(filepath.Join(env.WorkDir, "git", "password"))
		if _, password, ok := r.BasicAuth(); !ok || password != strings.TrimSpace(string(want)) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.FileServer(http.Dir(env.WorkDir)).ServeHTTP(w, r)
	})
	s.hosted.route(mux)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	env.Defer(listener.Close)
	env.Values[serverKey{}] = s
	env.Setenv("SERVER", listener.URL)

	config, err := os.ReadFile(env.Getenv("TF_CLI_CONFIG_FILE"))
	if err != nil {
		return err
	}
	config = fmt.Appendf(config, "host \"registry.test\" {\n  services = { \"modules.v1\" = \"%s/modules/\" }\n}\n", listener.URL)
	config = fmt.Appendf(config, `
host "hosted.test" {
  services = { "tfe.v2" = "%s/api/v2/", "tfe.v2.1" = "%[1]s/api/v2/" }
}
credentials "hosted.test" { token = "test" }
`, listener.URL)
	name := filepath.Join(env.WorkDir, ".tfrc")
	env.Setenv("TF_CLI_CONFIG_FILE", name)
	return os.WriteFile(name, config, 0o600)
}

func (s *server) state(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	body, _ := io.ReadAll(r.Body)
	if r.Method != http.MethodGet {
		s.writes++
	}
	switch {
	case r.Method == http.MethodGet && s.states[name] == nil:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet:
		_, _ = w.Write(s.states[name])
	case r.Method == "LOCK" && s.locks[name] != nil:
		w.WriteHeader(http.StatusLocked)
		_, _ = w.Write(s.locks[name])
	case r.Method == "LOCK":
		s.locks[name] = body
	case r.Method == "UNLOCK":
		delete(s.locks, name)
	case s.readOnly:
		w.WriteHeader(http.StatusForbidden)
	default:
		s.states[name] = body
	}
}

func (s *server) versions(w http.ResponseWriter, _ *http.Request) {
	var versions []map[string]string
	for version := range s.modules {
		versions = append(versions, map[string]string{"version": version})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"modules": []any{map[string]any{"versions": versions}}})
}

func serverOf(ts *testscript.TestScript) *server {
	s, _ := ts.Value(serverKey{}).(*server)
	return s
}

// backend does one of: cat NAME, copy FROM TO, lock NAME ID, locks, writes (the
// number since the last use), read-only, writable.
func backendCommand(ts *testscript.TestScript, _ bool, args []string) {
	s := serverOf(ts)
	s.mu.Lock()
	defer s.mu.Unlock()
	var answer any
	switch args[0] {
	case "cat":
		answer = string(s.states[args[1]])
	case "copy":
		s.states[args[2]] = s.states[args[1]]
	case "lock":
		s.locks[args[1]] = fmt.Appendf(nil, `{"ID": %q, "Who": "someone@elsewhere", "Operation": "OperationTypeApply"}`, args[2])
	case "locks":
		answer = len(s.locks)
	case "writes":
		answer, s.writes = s.writes, 0
	case "read-only", "writable":
		s.readOnly = args[0] == "read-only"
	default:
		ts.Fatalf("unknown backend command %q", args[0])
	}
	_, err := fmt.Fprintln(ts.Stdout(), answer)
	ts.Check(err)
}

// publish VERSION DIR puts a module in the registry as acme/thing/any. With no
// arguments it empties the registry.
func publish(ts *testscript.TestScript, _ bool, args []string) {
	s := serverOf(ts)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(args) == 0 {
		clear(s.modules)
		return
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	ts.Check(archive.AddFS(os.DirFS(ts.MkAbs(args[1]))))
	ts.Check(archive.Close())
	s.modules[args[0]] = packed.Bytes()
}

// s3 METHOD PATH [FILE] makes a request to the script's bucket and prints the answer.
func s3Command(ts *testscript.TestScript, _ bool, args []string) {
	body := ""
	if len(args) > 2 {
		body = ts.ReadFile(args[2])
	}
	request, err := http.NewRequest(args[0], ts.Getenv("AWS_ENDPOINT_URL")+"/"+ts.Getenv("BUCKET")+args[1], strings.NewReader(body))
	ts.Check(err)
	// moto checks no signature, but treats a request without one as anonymous.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
	if response.StatusCode >= http.StatusMultipleChoices {
		ts.Fatalf("%s %s: %s", args[0], args[1], response.Status)
	}
}
