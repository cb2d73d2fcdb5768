package kops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// objectsFile is where a store keeps a manifest's objects of other APIs. kops writes it
// when it creates the cluster, and has no command that changes it afterwards.
const objectsFile = "clusteraddons/default"

// create stores a manifest in a store that lacks its cluster.
func (st store) create(ctx context.Context, m *manifest) error {
	return st.submit(ctx, slices.Concat(m.changedFrom(nil), m.sshKeyObjects(), m.objects), "create")
}

func byIdentity(all []object) map[string]object {
	index := map[string]object{}
	for _, o := range all {
		index[path.Join(text(o, "kind"), text(o, "metadata", "namespace"), nameOf(o))] = o
	}
	return index
}

// planObjects lists the objects of other APIs that change.
func (p *planner) planObjects(stored []object) error {
	before, after := byIdentity(stored), byIdentity(p.desired.objects)
	for _, name := range data.Union(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if data.Equal(before[name], after[name]) {
			continue
		}
		// One may be a Secret, so no value is shown.
		change := nodes.Change{Path: "manifest " + name, Op: nodes.Modify, Secret: true, To: data.Digest(after[name])}
		switch {
		case before[name] == nil:
			change.Op = nodes.Add
		case after[name] == nil:
			change.Op, change.To, change.Destructive = nodes.Remove, nil, true
		}
		if strings.HasPrefix(name, "KubeSchedulerConfiguration") {
			p.expectRolls(forced, "its machines read the scheduler's configuration only as they start", role.upgradesFirst)
		}
		p.plan.Changes, p.changedObjects = append(p.plan.Changes, change), true
	}
	if p.changedObjects && p.stored != nil && !strings.HasPrefix(p.in.StateStore, "s3://") {
		return nodes.Refuse(nodes.Path{"manifest"}, "kops cannot change a cluster's add-on objects, and orchestrate can only "+
			"in a store on S3; write them to %s/%s in the store yourself, and run this again", p.in.Name, objectsFile)
	}
	return nil
}

// replaceObjects writes objectsFile beside the cluster's config, and encrypted as that
// is. The config also shows that this client has reached the store that kops does.
func (st store) replaceObjects(ctx context.Context, stored *manifest, all []object) error {
	content, err := encodeObjects(all)
	if err != nil {
		return err
	}
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(st.url, "s3://"), "/")
	client, err := st.s3Client(ctx, bucket)
	if err != nil {
		return err
	}
	beside, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: new(path.Join(prefix, st.in.Name, "config"))})
	if err != nil {
		return err
	}
	defer func() { _ = beside.Body.Close() }()
	cluster, err := io.ReadAll(beside.Body)
	if err != nil {
		return err
	}
	if m, err := parseManifest(string(cluster)); err != nil || (entry{manifest: m}).created() != (entry{manifest: stored}).created() {
		return fmt.Errorf("%s holds another cluster than kops finds there; check the AWS variables", st.url)
	}
	_, err = client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &bucket, Key: new(path.Join(prefix, st.in.Name, objectsFile)), Body: strings.NewReader(content),
		ServerSideEncryption: beside.ServerSideEncryption, SSEKMSKeyId: beside.SSEKMSKeyId,
	})
	return err
}

// s3Client follows the variables that kops's store does. With S3_ENDPOINT, those are
// its own and not the AWS SDK's.
func (st store) s3Client(ctx context.Context, bucket string) (*s3.Client, error) {
	env := st.settings()
	get := func(name string) string {
		if value, set := env[name]; set {
			return value
		}
		return os.Getenv(name)
	}
	endpoint, family := get("S3_ENDPOINT"), "AWS_"
	if endpoint != "" {
		family = "S3_"
	}
	options := []func(*config.LoadOptions) error{
		config.WithLogger(logging.Nop{}), config.WithRegion(cmp.Or(get(family+"REGION"), "us-east-1")),
	}
	if id := get(family + "ACCESS_KEY_ID"); id != "" {
		keys := credentials.NewStaticCredentialsProvider(id, get(family+"SECRET_ACCESS_KEY"), get(family+"SESSION_TOKEN"))
		options = append(options, config.WithCredentialsProvider(keys))
	} else if profile := get("AWS_PROFILE"); profile != "" {
		options = append(options, config.WithSharedConfigProfile(profile))
	}
	if file := get("AWS_CONFIG_FILE"); file != "" {
		options = append(options, config.WithSharedConfigFiles([]string{file}))
	}
	if file := get("AWS_SHARED_CREDENTIALS_FILE"); file != "" {
		options = append(options, config.WithSharedCredentialsFiles([]string{file}))
	}
	settings, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		if endpoint != "" {
			o.BaseEndpoint, o.UsePathStyle = &endpoint, true
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})
	// A bucket in another region says which.
	_, err = client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
	if refusal, answered := errors.AsType[*awshttp.ResponseError](err); answered && refusal.Response != nil {
		region := cmp.Or(refusal.Response.Header.Get("X-Amz-Bucket-Region"), settings.Region)
		client = s3.New(client.Options(), func(o *s3.Options) { o.Region = region })
	}
	return client, nil
}
