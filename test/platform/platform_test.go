// Package platform tests the kubernetes and helm kinds, clusters, checks and
// rollouts against real API servers.
package platform

import (
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"cuelabs.dev/go/oci/ociregistry/ocimem"
	"cuelabs.dev/go/oci/ociregistry/ociserver"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestOffline(t *testing.T) { harness.Run(t, "testdata/offline", harness.Options{}) }

func TestOnOneCluster(t *testing.T) {
	harness.SkipIfShort(t)
	helm3 := harness.Tools(t, tools.Helm3).Path("helm")
	harness.Run(t, "testdata/shared", harness.Options{
		Needs:    []harness.Need{harness.Terraform, harness.Cluster},
		Tools:    []tools.Tool{tools.Helm},
		Commands: map[string]harness.Command{"serve": serve},
		Setup: func(env *testscript.Env) error {
			env.Setenv("HELM3", helm3)
			return nil
		},
	})
}

func TestOnOwnClusters(t *testing.T) {
	harness.SkipIfShort(t)
	harness.Run(t, "testdata/private", harness.Options{
		Needs:    []harness.Need{harness.Terraform},
		Commands: map[string]harness.Command{"gateway": gateway, "fault": fault},
	})
}

// serve starts a server on loopback for the rest of the script:
//
//	serve [-tls] [-password=TEXT] VAR DIR|-registry
//
// $VAR is its host and port, and $VAR_CA its certificate in base64.
func serve(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: serve [-tls] [-password=TEXT] VAR DIR|-registry")
	}
	flags, name, content := args[:len(args)-2], args[len(args)-2], args[len(args)-1]
	handler := http.FileServerFS(os.DirFS(ts.MkAbs(content)))
	if content == "-registry" {
		handler = ociserver.New(ocimem.New(), nil)
	}
	start := httptest.NewServer
	for _, flag := range flags {
		if password, ok := strings.CutPrefix(flag, "-password="); ok {
			handler = requirePassword(password, handler)
		} else if flag == "-tls" {
			start = httptest.NewTLSServer
		} else {
			ts.Fatalf("serve: unknown flag %s", flag)
		}
	}
	server := start(handler)
	ts.Defer(server.Close)
	ts.Setenv(name, server.Listener.Addr().String())
	if certificate := server.Certificate(); certificate != nil {
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
		ts.Setenv(name+"_CA", base64.StdEncoding.EncodeToString(text))
	}
}

func requirePassword(password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
