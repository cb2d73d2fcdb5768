//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/orchestrate/orchestrate/test/demo"
	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox/machine"
	"github.com/orchestrate/orchestrate/test/sandbox/process"
	"github.com/orchestrate/orchestrate/test/tools"
)

const (
	image = "sandbox/runner:demo"
	// The machine has a network of its own, in which these are free.
	storePort, ledgerPort = "9000", "9001"
)

func needs() []tools.Tool { return []tools.Tool{tools.Terraform, tools.Kubectl, tools.Moto} }

// images lays one out as deploy/runner/Containerfile does, with curl for the module.
func images(ctx context.Context) ([]tools.Image, error) {
	set, err := tools.Ensure(ctx, os.Stderr, needs()...)
	if err != nil {
		return nil, err
	}
	checkout, err := tools.Checkout()
	if err != nil {
		return nil, err
	}
	runner := tools.Image{
		Name: image, Packages: []string{"base-files", "coreutils", "curl", "dash"},
		Config: oci.ImageConfig{User: "65532:65532", Env: append(tools.Offline(), "PATH=/usr/local/bin:/usr/bin:/bin")},
	}
	for _, program := range []string{filepath.Join(checkout, "bin", "orchestrate"), set.Path("terraform")} {
		content, err := os.ReadFile(program)
		if err != nil {
			return nil, err
		}
		runner.Files = append(runner.Files, tools.File{Path: "/usr/local/bin/" + filepath.Base(program), Mode: 0o755, Content: content})
	}
	return []tools.Image{runner}, nil
}

// setUp starts the state store and the ledger where both the command and the pods reach them.
func setUp(ctx context.Context, s *demo.Session, m *machine.Machine) (world *ledger, stop func(), err error) {
	s.Say("The kubelet and its containers are real. S3 is simulated, and a ledger stands for a cloud.")
	cmd := exec.Command(s.Tool("moto_server"), "--host", machine.Address, "--port", storePort)
	cmd.Env = s.Env
	store, err := process.Start(cmd, filepath.Join(s.Scratch, "moto.log"))
	if err != nil {
		return nil, nil, err
	}
	world = &ledger{entries: map[string]bool{}, holds: map[string]*hold{}}
	server := &http.Server{Addr: net.JoinHostPort(machine.Address, ledgerPort), Handler: world, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.ListenAndServe() }() // A failure fails the first node.
	endpoint := "http://" + net.JoinHostPort(machine.Address, storePort)
	s.Env = append(s.Env, "KUBECONFIG="+m.Cluster.Kubeconfig(), "AWS_ENDPOINT_URL="+endpoint,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1")
	checkout, err := tools.Checkout()
	s.Check(func() error {
		return errors.Join(err, store.Await(ctx, func(ctx context.Context) error {
			_, err := harness.CallS3(ctx, http.MethodPut, endpoint+"/state", "")
			return err
		}))
	})
	s.Run(ctx, "kubectl", "apply", "--filename="+filepath.Join(checkout, "deploy/runner/rbac.yaml"))
	s.Write("settings.cue", fmt.Sprintf("package env\n%s_ledger: %q\n", settings, "http://"+server.Addr))
	return world, func() { store.Stop(); _ = server.Close() }, nil
}

const settings = `state: url: "s3://state"
_runner: {cluster: context: "sandbox", namespace: "orchestrate", serviceAccount: "runner", image: "` + image + `"}
`
