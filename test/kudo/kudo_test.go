// Package kudo_test runs the kinds kudo and kudo-controller against KUDO's own
// controller and webhook.
package kudo_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestOffline(t *testing.T) { run(t, "offline") }

// TestInstances shares one cluster, in which each script has a namespace.
func TestInstances(t *testing.T) { run(t, "instances", harness.KUDO) }

// TestClusters gives each script clusters of its own to break.
func TestClusters(t *testing.T) {
	harness.SkipIfShort(t)
	run(t, "clusters", harness.Terraform)
}

// run gives each script a copy of the operators in testdata/operators.
func run(t *testing.T, dir string, needs ...harness.Need) {
	t.Helper()
	harness.Run(t, filepath.Join("testdata", dir), harness.Options{
		Needs: needs,
		Commands: map[string]harness.Command{
			"pack": pack, "serve": serve, "credentials": credentials, "forecast": forecast, "render": render,
		},
		Setup: func(env *testscript.Env) error {
			return os.CopyFS(env.WorkDir, os.DirFS(filepath.Join("testdata", "operators")))
		},
	})
}

// pack DIR FILE VAR archives a directory, and sets VAR to the archive's digest.
func pack(ts *testscript.TestScript, _ bool, args []string) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipped)
	ts.Check(writer.AddFS(os.DirFS(ts.MkAbs(args[0]))))
	ts.Check(writer.Close())
	ts.Check(zipped.Close())
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), archive.Bytes(), 0o600))
	ts.Setenv(args[2], fmt.Sprintf("%x", sha256.Sum256(archive.Bytes())))
}

// serve DIR VAR serves a directory on loopback, and sets VAR to its address.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	ts.Defer(server.Close)
	ts.Setenv(args[1], server.URL)
}

// credentials writes the cluster's address to the file host, and its authority
// and an administrator's certificate to ca.pem, cert.pem and key.pem.
func credentials(ts *testscript.TestScript, _ bool, _ []string) {
	config := harness.ClusterOf(ts, "").Config()
	for name, content := range map[string][]byte{
		"host": []byte(config.Host), "ca.pem": config.CAData, "cert.pem": config.CertData, "key.pem": config.KeyData,
	} {
		ts.Check(os.WriteFile(ts.MkAbs(name), content, 0o600))
	}
}
