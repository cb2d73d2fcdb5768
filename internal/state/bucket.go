package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

// The time allowed for an answer to begin, and for a call with its retries.
const (
	answerTimeout = 30 * time.Second
	callTimeout   = 10 * time.Minute
)

// A bucket is the backend on S3 or a compatible store.
type bucket struct {
	client *s3.Client
	// prefix ends in a slash.
	name, prefix string
	encryption   graph.ServerSideEncryption
	caBundle     string
	// bareTags is set once the store has turned out to want If-Match without quotes,
	// as Ceph does.
	bareTags atomic.Bool
}

func parseURL(url string) (name, prefix string, err error) {
	rest, ok := strings.CutPrefix(url, "s3://")
	name, prefix, _ = strings.Cut(rest, "/")
	prefix = strings.Trim(prefix, "/")
	if !ok || name == "" || strings.ContainsAny(name, ":@") || strings.ContainsAny(rest, "?#") || prefix != "" && !fs.ValidPath(prefix) {
		// The URL is not quoted, since it may hold a password.
		return "", "", errors.New(`state.url must have the form "s3://BUCKET/PREFIX"; AWS_REGION and AWS_ENDPOINT_URL_S3 set the region and the endpoint`)
	}
	return name, prefix, nil
}

func openBucket(ctx context.Context, config Config, area string) (*bucket, error) {
	name, prefix, err := parseURL(config.State.URL)
	if err != nil {
		return nil, err
	}
	b := &bucket{name: name, prefix: path.Join(prefix, area) + "/", encryption: config.State.ServerSideEncryption}
	if err := b.connect(ctx, config.Profile); err != nil {
		return nil, fmt.Errorf("cannot open state %s: %w", b.locate(""), err)
	}
	// Only now: a store that cannot be reached at all is more likely a mistake than an outage.
	b.client = s3.New(b.client.Options(), func(o *s3.Options) {
		o.RetryMaxAttempts, o.Retryer = 0, patientRetryer(func(cause error) {
			config.note(fmt.Sprintf("State %s is not available; trying again for a minute or so (%v).", b.locate(""), cause))
		})
	})
	return b, nil
}

func (b *bucket) connect(ctx context.Context, profile string) error {
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout = answerTimeout
	})
	settings, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(profile),
		config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(httpClient), config.WithLogger(logging.Nop{}))
	if err != nil {
		return err
	}
	settings.Credentials, b.caBundle = renewingEarly{settings.Credentials}, profileBundle(settings)
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		if o.BaseEndpoint != nil {
			// Compatible stores often lack per-bucket host names and newer checksums.
			o.UsePathStyle = true
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})
	_, err = b.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &b.name})
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	switch status := statusOf(err); {
	case status == http.StatusNotFound:
		return fmt.Errorf("the bucket %s does not exist; create it, or correct state.url", b.name)
	case !answered || status == 0:
		return err
	}
	// A refusal names the bucket's region too. Whether access to the prefix is
	// allowed shows at the first read.
	if region := response.Response.Header.Get("X-Amz-Bucket-Region"); region != "" {
		b.client = s3.New(b.client.Options(), func(o *s3.Options) { o.Region = region })
	}
	return nil
}

// statusOf returns the HTTP status in an error, or 0.
func statusOf(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

func (b *bucket) locate(name string) string { return "s3://" + path.Join(b.name, b.prefix, name) }

func (b *bucket) get(ctx context.Context, name string) ([]byte, error) {
	content, _, err := b.getTagged(ctx, name)
	return content, err
}

// getTagged asks again if an answer breaks off, which the SDK leaves to its caller.
func (b *bucket) getTagged(ctx context.Context, name string) (content []byte, etag string, err error) {
	for range attempts {
		content, etag, err = b.getOnce(ctx, name)
		if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, syscall.ECONNRESET) || etag == "" {
			break
		}
	}
	return content, etag, err
}

func (b *bucket) getOnce(ctx context.Context, name string) (content []byte, etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + name)})
	// A missing bucket is a 404 too, and must not read as a missing file.
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, "", fmt.Errorf("%s: %w", b.locate(name), fs.ErrNotExist)
	}
	if err != nil {
		return nil, "", opaque(err)
	}
	defer func() { _ = out.Body.Close() }()
	content, err = localfs.ReadLimited(out.Body, b.locate(name), aws.ToInt64(out.ContentLength), maxFileSize)
	return content, aws.ToString(out.ETag), err
}

// opaque keeps a missing credentials file or helper from reading as missing state.
func opaque(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New(err.Error())
	}
	return err
}

func (b *bucket) put(ctx context.Context, name string, content []byte) error {
	_, err := b.putObject(ctx, name, content, &s3.PutObjectInput{})
	return err
}

// putIf writes only over the object with this ETag, or, given none, where there is no object.
func (b *bucket) putIf(ctx context.Context, name string, content []byte, etag string) (string, error) {
	if etag == "" {
		return b.putObject(ctx, name, content, &s3.PutObjectInput{IfNoneMatch: aws.String("*")})
	}
	if b.bareTags.Load() {
		etag = strings.Trim(etag, `"`)
	}
	return b.putObject(ctx, name, content, &s3.PutObjectInput{IfMatch: &etag})
}

func (b *bucket) putObject(ctx context.Context, name string, content []byte, in *s3.PutObjectInput) (etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	in.Bucket, in.Key, in.Body = &b.name, aws.String(b.prefix+name), bytes.NewReader(content)
	in.ServerSideEncryption = types.ServerSideEncryption(b.encryption.Algorithm)
	if b.encryption.KMSKeyID != "" {
		in.SSEKMSKeyId = &b.encryption.KMSKeyID
	}
	out, err := b.client.PutObject(ctx, in)
	if refused, ok := errors.AsType[smithy.APIError](err); ok && refused.ErrorCode() == "AccessDenied" && in.ServerSideEncryption == "" {
		err = fmt.Errorf("%w; if the bucket's policy demands encryption, set state.serverSideEncryption", err)
	}
	if err != nil {
		return "", fmt.Errorf("writing %s: %w", b.locate(name), err)
	}
	return aws.ToString(out.ETag), nil
}

func (b *bucket) remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + name)})
	return err
}

func (b *bucket) list(ctx context.Context, dir string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	prefix := b.prefix + dir + "/"
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, Delimiter: aws.String("/")})
	var names []string
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			names = append(names, strings.TrimPrefix(aws.ToString(object.Key), prefix))
		}
	}
	slices.Sort(names)
	return names, nil
}
