package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/sandbox/process"
	"github.com/orchestrate/orchestrate/test/tools"
)

// An S3Server is moto on a loopback port.
type S3Server struct {
	// URL is the endpoint.
	URL string

	process *process.Process
	buckets atomic.Int64
}

// StartS3 starts a server that stops with the test. With -short it skips the test.
func StartS3(t testing.TB) *S3Server {
	t.Helper()
	SkipIfShort(t)
	server, err := NewS3Server(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// NewS3Server starts one that logs into dir, and must be stopped.
func NewS3Server(ctx context.Context, dir string) (*S3Server, error) {
	set, err := tools.Ensure(ctx, os.Stderr, tools.Moto)
	if err != nil {
		return nil, err
	}
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(set.Path("moto_server"), "--host", "127.0.0.1", "--port", strconv.Itoa(port))
	cmd.Env = append(set.Env(), "HOME="+dir)
	p, err := process.Start(cmd, filepath.Join(dir, "moto.log"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := p.Await(ctx, process.Listening(port)); err != nil {
		p.Stop()
		return nil, err
	}
	return &S3Server{URL: "http://" + process.Address(port), process: p}, nil
}

// Env returns NAME=value pairs that lead AWS clients to the server.
func (s *S3Server) Env() []string {
	return append(tools.Offline(),
		"AWS_ENDPOINT_URL="+s.URL,
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_REGION=us-east-1",
	)
}

// NewBucket creates an empty bucket and returns its name.
func (s *S3Server) NewBucket(ctx context.Context) (string, error) {
	name := fmt.Sprintf("bucket-%d", s.buckets.Add(1))
	_, err := CallS3(ctx, http.MethodPut, s.URL+"/"+name, "")
	return name, err
}

// Stop stops the server before the test ends.
func (s *S3Server) Stop() { s.process.Stop() }

func (s *S3Server) setup(env *testscript.Env) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	bucket, err := s.NewBucket(ctx)
	env.Setenv("BUCKET", bucket)
	setenv(env, s.Env())
	return err
}

// CallS3 makes a request of moto, which checks no signature.
func CallS3(ctx context.Context, method, url, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return string(answer), err
}
