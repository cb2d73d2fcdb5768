package conformance_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox/aws"
	"github.com/orchestrate/orchestrate/test/tools"
)

const (
	kopsCluster = "test.k8s.local"
	kopsBucket  = "kops-state"
)

// kopsFixture is a cluster on the direct target, whose edit rolls no machine. One
// gateway leads to the state store and the cloud, so an outage cuts off both.
func kopsFixture(t *testing.T, _ *servers) fixture {
	set := harness.Tools(t, tools.Kops)
	account, err := aws.Start(t.Context(), filepath.Join(t.TempDir(), "aws"))
	must(t, err)
	t.Cleanup(func() {
		account.Stop()
		if strays := account.Strays(); len(strays) > 0 {
			t.Errorf("hosts outside loopback were asked for: %v", strays)
		}
	})
	_, err = account.S3().CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(kopsBucket)})
	must(t, err)
	baseline, err := account.Resources(t.Context())
	must(t, err)
	g := newGateway(t, upstream{
		serve: proxy(t, account.Endpoint(), nil), reject: http.HandlerFunc(expiredToken), isWrite: writesToAWS,
	})
	variables := map[string]string{"HOME": t.TempDir(), "AWS_MAX_ATTEMPTS": "1", "GOGC": "400"}
	for _, pair := range account.Env() {
		name, value, _ := strings.Cut(pair, "=")
		if value == account.Endpoint() {
			value = g.server.URL
		}
		variables[name] = value
	}
	return fixture{
		gateway: g, costly: true,
		tags: []string{"binary=" + set.Path("kops"), "variables=" + data.Text(variables)},
		look: func(ctx context.Context) (objects, error) {
			found, err := cloudObjects(ctx, account, baseline)
			if err != nil {
				return nil, err
			}
			return found, addStoredObjects(ctx, found, account)
		},
		want: func(edition int) map[string]string {
			return map[string]string{
				"cluster " + kopsCluster: "",
				"instanceGroups.masters": "1", "instanceGroups.nodes": fmt.Sprint(edition),
				"vpc": "1", "subnet": "1", "dhcp-options": "1", "internet-gateway": "1", "route-table": "2",
				"security-group": "4", "load-balancer": "1", "target-group": "2", "iam-role": "2",
				"iam-instance-profile": "2", "autoscaling-config": "2", "autoscaling-group": "2",
				"instance": "2", "volume": "4",
			}
		},
	}
}

// expiredToken answers as S3 does, since moto takes any credentials.
func expiredToken(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprint(w, "<Error><Code>ExpiredToken</Code><Message>The provided token has expired.</Message></Error>")
}

var readingAction = regexp.MustCompile(`^(\w+\.)?(Describe|Get|List)`)

func writesToAWS(r *http.Request) bool {
	if r.Method != http.MethodPost {
		return r.Method != http.MethodGet && r.Method != http.MethodHead
	}
	body, _ := io.ReadAll(r.Body) // The server rejects a request that is cut short.
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body)) // A JSON API names its action in a header.
	return !readingAction.MatchString(cmp.Or(r.Header.Get("X-Amz-Target"), form.Get("Action"))) && !form.Has("DryRun")
}

// cloudObjects has one object for each type, whose value is how many there are.
func cloudObjects(ctx context.Context, account *aws.Account, baseline []string) (objects, error) {
	kopsWords := map[string]string{
		"gateway": "internet-gateway", "role": "iam-role", "instance-profile": "iam-instance-profile",
		"launch-template": "autoscaling-config", "scaling-group": "autoscaling-group",
	}
	// Some of these go with a machine or with the network.
	implied := []string{"instance", "volume", "route-table", "security-group"}
	resources, err := account.Resources(ctx)
	found := objects{}
	for _, resource := range resources {
		if slices.Contains(baseline, resource) {
			continue
		}
		kind, id, _ := strings.Cut(resource, " ")
		kind = cmp.Or(kopsWords[kind], kind)
		parts := append(found[kind].Parts, kind+"/"+id)
		found[kind] = object{Value: fmt.Sprint(len(parts)), Parts: parts, Implied: slices.Contains(implied, kind)}
	}
	return found, err
}

var maxSize = regexp.MustCompile(`maxSize: (\d+)`)

// addStoredObjects takes any file in the store for the cluster.
func addStoredObjects(ctx context.Context, found objects, account *aws.Account) error {
	files, err := account.S3().ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: new(kopsBucket)})
	if err != nil {
		return err
	}
	for _, file := range files.Contents {
		found["cluster "+kopsCluster] = object{}
		if dir, group := path.Split(*file.Key); dir == kopsCluster+"/instancegroup/" {
			spec, err := account.ReadState(ctx, kopsCluster, "instancegroup/"+group)
			if err != nil {
				return err
			}
			found["instanceGroups."+group] = object{Value: string(maxSize.FindSubmatch(spec)[1])}
		}
	}
	return nil
}
