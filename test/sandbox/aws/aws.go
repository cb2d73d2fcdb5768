// Package aws simulates an AWS account on loopback, well enough for kops and
// Terraform's AWS provider.
//
// The account is moto, with the corrections in server.py. Its machines never
// boot, so for each kops cluster a stand-in runs a sandbox that trusts the
// cluster's CA, with one Node for each machine.
package aws

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/sandbox/process"
	"github.com/orchestrate/orchestrate/test/tools"
)

//go:embed server.py images.json
var files embed.FS

const (
	region = "us-east-1"
	// credential serves as the key's id and as its secret. moto checks neither.
	credential = "simulated"
)

// Tools returns the programs that the account runs, and those that use it.
func Tools() []tools.Tool {
	return append(sandbox.Options{}.Tools(), tools.Moto, tools.Kops, tools.Terraform, tools.AWSProvider)
}

// An Account is a running simulation. Its processes end with Stop, or with the
// process that started it. Its methods may be called concurrently.
type Account struct {
	dir      string
	endpoint string
	moto     *process.Process
	s3       *s3.Client
	// aside serves what is not AWS; see asideHandler.
	aside    *http.Server
	asideURL string
	// life ends with Stop, and the stand-ins with it.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	standIns map[string]*standIn
	strays   []string
}

// Start returns an empty account that keeps its files in dir. ctx bounds only the start.
func Start(ctx context.Context, dir string) (*Account, error) {
	a := &Account{dir: dir, standIns: map[string]*standIn{}}
	a.life, a.end = context.WithCancel(context.WithoutCancel(ctx))
	listener, err := net.Listen("tcp", process.Address(0))
	if err != nil {
		return nil, err
	}
	a.aside, a.asideURL = &http.Server{Handler: a.asideHandler(), ReadHeaderTimeout: time.Minute}, "http://"+listener.Addr().String()
	err = a.startMoto(ctx)
	a.running.Go(func() { _ = a.aside.Serve(listener) })
	if err != nil {
		a.Stop()
		return nil, fmt.Errorf("starting simulated AWS: %w", err)
	}
	a.s3 = s3.New(s3.Options{
		Region: region, BaseEndpoint: &a.endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(credential, credential, ""),
	})
	return a, nil
}

func (a *Account) startMoto(ctx context.Context) error {
	set, err := tools.Ensure(ctx, os.Stderr, tools.Moto)
	if err != nil {
		return err
	}
	if err := os.CopyFS(a.dir, files); err != nil {
		return err
	}
	portFile := filepath.Join(a.dir, "port")
	cmd := exec.Command(set.Path("python3"), filepath.Join(a.dir, "server.py"), portFile, a.asideURL+"/balancer")
	cmd.Env = append(tools.Offline(), "HOME="+a.dir, "MOTO_AMIS_PATH="+filepath.Join(a.dir, "images.json"))
	if a.moto, err = process.Start(cmd, filepath.Join(a.dir, "moto.log")); err != nil {
		return err
	}
	return a.moto.Await(ctx, func(context.Context) error {
		content, err := os.ReadFile(portFile)
		port, complete := strings.CutSuffix(string(content), "\n")
		if err != nil || !complete {
			return errors.New("it has no port yet")
		}
		a.endpoint = "http://127.0.0.1:" + port
		return nil
	})
}

// Stop ends every process and leaves the directory. It may be called again.
func (a *Account) Stop() {
	a.end()
	_ = a.aside.Close()
	a.moto.Stop()
	a.running.Wait()
}

// Env returns NAME=value pairs that lead kops, Terraform and the AWS SDKs here.
func (a *Account) Env() []string {
	return append(tools.Offline(),
		"AWS_ENDPOINT_URL="+a.endpoint,
		"AWS_REGION="+region,
		"AWS_ACCESS_KEY_ID="+credential,
		"AWS_SECRET_ACCESS_KEY="+credential,
		// kops's state store does not follow AWS_ENDPOINT_URL.
		"S3_ENDPOINT="+a.endpoint,
		"S3_REGION="+region,
		"S3_ACCESS_KEY_ID="+credential,
		"S3_SECRET_ACCESS_KEY="+credential,
		// Terraform reads a bucket's tags from ACCOUNT.127.0.0.1, a name that only
		// this proxy can resolve.
		"HTTP_PROXY="+a.asideURL,
		// It refuses every other host, and Strays lists them. An AWS profile with an
		// endpoint of its own would otherwise lead out.
		"HTTPS_PROXY="+a.asideURL,
		"NO_PROXY=127.0.0.1,localhost",
		// This also stops kops from looking up images' digests in their registries.
		"KOPS_BASE_URL="+a.asideURL+"/kops/1.37.0/",
	)
}

// Strays returns the hosts outside loopback that were asked for.
func (a *Account) Strays() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(a.strays)))
}

// Endpoint returns the URL of every service.
func (a *Account) Endpoint() string { return a.endpoint }

// S3 returns a client of the account's buckets.
func (a *Account) S3() *s3.Client { return a.s3 }

// asideHandler is the proxy, the source of load balancers' addresses for
// server.py, and kops's download site. No machine ever downloads from that, so
// any hash will do, if it stays the same.
func (a *Account) asideHandler() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.IsAbs() && strings.HasSuffix(r.URL.Hostname(), ".127.0.0.1"):
			proxy := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Host, r.Out.Host = strings.TrimPrefix(a.endpoint, "http://"), ""
			}}
			proxy.ServeHTTP(w, r)
		case r.Method == http.MethodConnect || r.URL.IsAbs():
			a.mu.Lock()
			defer a.mu.Unlock()
			a.strays = append(a.strays, r.Host)
			http.Error(w, "the sandbox does not leave loopback", http.StatusForbidden)
		case strings.HasSuffix(r.URL.Path, ".sha256"):
			_, _ = fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(r.URL.Path)))
		case r.URL.Path == "/balancer":
			cluster, _ := io.ReadAll(r.Body)
			s, err := a.standInFor(string(cluster))
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			_, _ = io.WriteString(w, s.balancer.Addr().String())
		default:
			http.NotFound(w, r)
		}
	}
}
