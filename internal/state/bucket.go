package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"

	"github.com/orchestrate/orchestrate/nodes"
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

func openBucket(ctx context.Context, url, area string) (*bucket, error) {
	name, prefix, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	b := &bucket{name: name, prefix: path.Join(prefix, area) + "/"}
	if err := b.connect(ctx); err != nil {
		return nil, fmt.Errorf("cannot open state %s: %w", b.locate(""), err)
	}
	return b, nil
}

func (b *bucket) connect(ctx context.Context) error {
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout = answerTimeout
	})
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(httpClient), config.WithLogger(logging.Nop{}))
	if err != nil {
		return err
	}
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

func (b *bucket) storage(dir string) nodes.Storage {
	options := b.client.Options()
	return nodes.Storage{
		Bucket: b.name, Prefix: b.prefix + dir + "/",
		Region: options.Region, Endpoint: aws.ToString(options.BaseEndpoint),
		Credentials: func(ctx context.Context) (id, secret, token string, err error) {
			if options.Credentials == nil {
				return "", "", "", errors.New("there are no AWS credentials")
			}
			c, err := options.Credentials.Retrieve(ctx)
			return c.AccessKeyID, c.SecretAccessKey, c.SessionToken, err
		},
	}
}

func (b *bucket) get(ctx context.Context, name string) ([]byte, error) {
	content, _, err := b.getTagged(ctx, name)
	return content, err
}

func (b *bucket) getTagged(ctx context.Context, name string) (content []byte, etag string, err error) {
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
	content, err = readLimited(out.Body, b.locate(name), aws.ToInt64(out.ContentLength), maxFileSize)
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
	return b.putObject(ctx, name, content, &s3.PutObjectInput{IfMatch: &etag})
}

func (b *bucket) putObject(ctx context.Context, name string, content []byte, in *s3.PutObjectInput) (etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	in.Bucket, in.Key, in.Body = &b.name, aws.String(b.prefix+name), bytes.NewReader(content)
	out, err := b.client.PutObject(ctx, in)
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
