// Package kops_test runs the kops kind with the real kops and Terraform against
// simulated AWS.
package kops_test

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox/aws"
	"github.com/orchestrate/orchestrate/test/tools"
)

const (
	bucket  = "kops-state"
	cluster = "test.k8s.local"
	image   = "099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20250610"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestOffline(t *testing.T) {
	t.Parallel()
	harness.Run(t, "testdata/offline", harness.Options{})
}

// The longest come first. A script takes minutes on the Terraform target, so only the shortest
// runs on it here, and long_test.go has the others.
func TestLifecycle(t *testing.T)         { run(t, "testdata/lifecycle", "direct") }
func TestOwnCNIOnTerraform(t *testing.T) { run(t, "testdata/cni", "terraform") }
func TestIdentity(t *testing.T)          { run(t, "testdata/identity", "direct") }
func TestPlanning(t *testing.T)          { run(t, "testdata/plan", "direct") }

// run gives each script an account with an empty, versioned bucket, and fails it
// if a program asks for a host outside loopback.
func run(t *testing.T, dir, target string) {
	t.Helper()
	harness.SkipIfShort(t)
	t.Parallel()
	harness.Run(t, dir, harness.Options{
		Tools:     append(aws.Tools(), tools.Kubectl),
		Condition: func(name string) (bool, error) { return name == target, nil },
		Commands: map[string]harness.Command{
			"aws":    func(ts *testscript.TestScript, _ bool, args []string) { inspect(t, ts, args) },
			"sshkey": sshKey,
			"lose":   func(ts *testscript.TestScript, neg bool, args []string) { lose(t, ts, neg, args) },
		},
		Setup: func(env *testscript.Env) error {
			account, err := aws.Start(t.Context(), filepath.Join(t.TempDir(), "aws"))
			if err != nil {
				return err
			}
			env.Defer(func() {
				account.Stop()
				t.Logf("machines:\n%s", strings.Join(account.Journal(cluster), "\n"))
				if strays := account.Strays(); len(strays) > 0 {
					t.Errorf("hosts outside loopback were asked for: %v", strays)
				}
			})
			env.Values["account"] = account
			env.Vars = slices.Concat(env.Vars, account.Env(), []string{"TARGET=" + target, "IMAGE=" + image})
			env.Setenv("GOGC", "200") // The AWS provider is large.
			name := bucket
			if _, err := account.S3().CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name}); err != nil {
				return err
			}
			_, err = account.S3().PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
				Bucket: &name, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
			})
			return err
		},
	})
}

// inspect is the script command aws, which prints one view of the account.
//
//	aws resources   what exists
//	aws machines    the cluster's instances
//	aws journal     which machines have joined and left
//	aws versions    every write to the bucket, even of the same bytes
//	aws read FILE   a file of the cluster's state
//
// Two more forms act as somebody else would:
//
//	aws call SERVICE ACTION NAME=VALUE...   one request, whose answer is printed
//	aws edit FILE OLD NEW                   a change to a file of the cluster's state
func inspect(t *testing.T, ts *testscript.TestScript, args []string) {
	account, _ := ts.Value("account").(*aws.Account)
	var lines []string
	var err error
	switch {
	case len(args) == 2 && args[0] == "read":
		content, err := account.ReadState(t.Context(), cluster, args[1])
		ts.Check(err)
		lines = []string{string(content)}
	case len(args) == 4 && args[0] == "edit":
		content, err := account.ReadState(t.Context(), cluster, args[1])
		ts.Check(err)
		_, err = account.S3().PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: new(bucket), Key: new(cluster + "/" + args[1]),
			Body: strings.NewReader(strings.ReplaceAll(string(content), args[2], args[3])),
		})
		ts.Check(err)
	case len(args) >= 3 && args[0] == "call":
		parameters := url.Values{}
		for _, pair := range args[3:] {
			name, value, _ := strings.Cut(pair, "=")
			parameters.Set(name, value)
		}
		answer, err := account.Call(t.Context(), args[1], args[2], parameters)
		ts.Check(err)
		lines = []string{string(answer)}
	case len(args) != 1:
		ts.Fatalf("usage: aws resources | machines | journal | versions | read … | call … | edit …")
	case args[0] == "resources":
		lines, err = account.Resources(t.Context())
	case args[0] == "journal":
		lines = account.Journal(cluster)
	case args[0] == "machines":
		machines, err := account.Machines(t.Context(), cluster)
		ts.Check(err)
		for _, m := range machines {
			lines = append(lines, fmt.Sprintf("%s %s %s %s", m.Group(), m.Type, m.Key, m.ID))
		}
	case args[0] == "versions":
		found, err := account.S3().ListObjectVersions(t.Context(), &s3.ListObjectVersionsInput{Bucket: new(bucket)})
		ts.Check(err)
		for _, v := range found.Versions {
			lines = append(lines, *v.Key+" "+*v.VersionId+" "+*v.ETag)
		}
		for _, marker := range found.DeleteMarkers {
			lines = append(lines, *marker.Key+" deleted")
		}
	default:
		ts.Fatalf("aws has no view %q", args[0])
	}
	ts.Check(err)
	for _, line := range lines {
		_, err := io.WriteString(ts.Stdout(), line+"\n")
		ts.Check(err)
	}
	_, _ = ts.Stdout().Write(nil)
}

// lose is the script command `lose FILE`, which deletes a file of the cluster's
// state. `! lose FILE` brings it back.
func lose(t *testing.T, ts *testscript.TestScript, restore bool, args []string) {
	if len(args) != 1 {
		ts.Fatalf("usage: [!] lose FILE")
	}
	account, _ := ts.Value("account").(*aws.Account)
	object := &s3.DeleteObjectInput{Bucket: new(bucket), Key: new(cluster + "/" + args[0])}
	if restore {
		object.VersionId = new(ts.Getenv("DELETE_MARKER"))
	}
	deleted, err := account.S3().DeleteObject(t.Context(), object)
	ts.Check(err)
	if !restore {
		ts.Setenv("DELETE_MARKER", *deleted.VersionId)
	}
}

// sshKey is the script command `sshkey FILE VAR`. It writes a new public key and
// sets VAR to its fingerprint. The key is RSA, as moto's fingerprint of any
// other differs from kops's.
func sshKey(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) != 2 {
		ts.Fatalf("usage: sshkey FILE VAR")
	}
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	ts.Check(err)
	public, err := ssh.NewPublicKey(&private.PublicKey)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), ssh.MarshalAuthorizedKey(public), 0o644))
	ts.Setenv(args[1], ssh.FingerprintLegacyMD5(public))
}
