package migrate_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/orchestrate/orchestrate/test/harness"
)

func commands() map[string]harness.Command {
	return map[string]harness.Command{
		"adopts": adopts, "bucket": bucket, "serve": serve, "snapshot": snapshot, "windows": windows,
	}
}

// adopts COUNT ARG... requires a plan in which that many nodes are adopted, and nothing changes.
func adopts(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("orchestrate", append([]string{"plan", "--json"}, args[1:]...)...))
	nodes := gjson.Get(ts.ReadFile("stdout"), "nodes").Array()
	if fmt.Sprint(len(nodes)) != args[0] {
		ts.Fatalf("the plan has %d nodes, want %s", len(nodes), args[0])
	}
	for _, node := range nodes {
		changes := slices.DeleteFunc(node.Get("changes").Array(), func(change gjson.Result) bool {
			return change.Get("detail").Str == "is adopted at revision 1"
		})
		if !node.Get("adopt").Bool() || node.Get("destructive").Bool() || len(changes) > 0 {
			ts.Fatalf("%s is not merely adopted: %s", node.Get("name"), node.Raw)
		}
	}
}

// bucket NAME creates one in the simulated account.
func bucket(ts *testscript.TestScript, _ bool, args []string) {
	request, err := http.NewRequest(http.MethodPut, ts.Getenv("AWS_ENDPOINT_URL")+"/"+args[0], nil)
	ts.Check(err)
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	ts.Check(response.Body.Close())
	if response.StatusCode != http.StatusOK {
		ts.Fatalf("creating the bucket: %s", response.Status)
	}
}

// serve VAR DIR PASSWORD serves a directory on loopback, to those who know the password.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	files := http.FileServer(http.Dir(ts.MkAbs(args[1])))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != args[2] {
			http.Error(w, "wrong password", http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(w, r)
	}))
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
}

func eachFile(ts *testscript.TestScript, dir string, visit func(name string, content []byte)) {
	ts.Check(filepath.WalkDir(ts.MkAbs(dir), func(name string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(name)
			visit(name, content)
		}
		return err
	}))
}

// snapshot DIR prints the name and digest of each file below it.
func snapshot(ts *testscript.TestScript, _ bool, args []string) {
	eachFile(ts, args[0], func(name string, content []byte) {
		fmt.Fprintf(ts.Stdout(), "%s %x\n", name, sha256.Sum256(content))
	})
}

// windows DIR saves each file below it with a byte-order mark and CRLF line ends, and each
// YAML file with empty documents too.
func windows(ts *testscript.TestScript, _ bool, args []string) {
	eachFile(ts, args[0], func(name string, content []byte) {
		if strings.Contains(name, ".yaml") {
			content = append(content, "---\n# nothing\n---\n"...)
		}
		ts.Check(os.WriteFile(name, append([]byte("\uFEFF"), bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))...), 0o600))
	})
}
