// Package teams_test tests what reaches beyond one file and one moment: exports and
// imports, commands, secrets from elsewhere, control during a rollout, and the history.
package teams_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestWithCommands(t *testing.T) { run(t, "testdata/commands") }

func TestWithServers(t *testing.T) {
	run(t, "testdata/servers", harness.Terraform, harness.S3, harness.Cluster)
}

// run gives each script the program step, a git identity, and an age key in
// $AGE_KEY and $AGE_RECIPIENT.
func run(t *testing.T, dir string, needs ...harness.Need) {
	options := harness.Options{
		Needs:    needs,
		Commands: map[string]harness.Command{"ran": ran, "aws": awsCommand},
		Setup: func(env *testscript.Env) error {
			key, err := age.GenerateX25519Identity()
			if err != nil {
				return err
			}
			env.Vars = append(env.Vars, "AGE_KEY="+key.String(), "AGE_RECIPIENT="+key.Recipient().String(), "ORCHESTRATE_USER=tester")
			for _, role := range []string{"AUTHOR", "COMMITTER"} {
				env.Vars = append(env.Vars, "GIT_"+role+"_NAME=tester", "GIT_"+role+"_EMAIL=tester@example.com")
			}
			env.Setenv("PATH", env.Getenv("PATH")+string(os.PathListSeparator)+filepath.Join(harness.Checkout(t), "test/teams/testdata/bin"))
			return nil
		},
	}
	if len(needs) > 0 {
		options.Tools = []tools.Tool{tools.SOPS, tools.SQLite}
	}
	harness.Run(t, dir, options)
}

// ran checks which steps have run since it was last called, in order.
func ran(ts *testscript.TestScript, _ bool, want []string) {
	name := ts.MkAbs(filepath.Join(ts.Getenv("WORK"), "ran"))
	text, _ := os.ReadFile(name) // There is none before the first step.
	if got := strings.Join(strings.Fields(string(text)), " "); got != strings.Join(want, " ") {
		ts.Fatalf("these ran: %q", got)
	}
	ts.Check(os.RemoveAll(name))
}

// awsCommand works on the script's simulated account:
//
//	aws secret NAME VALUE, aws parameter NAME VALUE
//	aws dump            prints the name and the content of each object in the bucket
//	aws reader VAR KEY  $VAR is an endpoint that allows all below KEY, and elsewhere only reading exports
func awsCommand(ts *testscript.TestScript, _ bool, args []string) {
	ctx, endpoint := context.Background(), ts.Getenv("AWS_ENDPOINT_URL")
	config := aws.Config{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	var err error
	switch args[0] {
	case "secret":
		_, err = secretsmanager.NewFromConfig(config).CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: &args[1], SecretString: &args[2]})
	case "parameter":
		_, err = ssm.NewFromConfig(config).PutParameter(ctx, &ssm.PutParameterInput{Name: &args[1], Value: &args[2], Type: "SecureString"})
	case "dump":
		bucket := endpoint + "/" + ts.Getenv("BUCKET")
		listing, err := harness.CallS3(ctx, http.MethodGet, bucket, "")
		ts.Check(err)
		for _, key := range regexp.MustCompile(`<Key>(.*?)</Key>`).FindAllStringSubmatch(listing, -1) {
			content, err := harness.CallS3(ctx, http.MethodGet, bucket+"/"+key[1], "")
			ts.Check(err)
			_, _ = fmt.Fprintf(ts.Stdout(), "%s\n%q\n", key[1], content)
		}
	case "reader":
		serveReader(ts, endpoint, args[1], args[2])
	default:
		ts.Fatalf("aws: unknown verb %s", args[0])
	}
	ts.Check(err)
}

// serveReader stands in for a bucket policy, which moto does not enforce.
func serveReader(ts *testscript.TestScript, endpoint, variable, own string) {
	target, err := url.Parse(endpoint)
	ts.Check(err)
	moto := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path+"/"+r.URL.Query().Get("prefix"), "/"+own+"/") ||
			r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/exports/") {
			moto.ServeHTTP(w, r)
			return
		}
		http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", http.StatusForbidden)
	}))
	ts.Defer(server.Close)
	ts.Setenv(variable, server.URL)
}
