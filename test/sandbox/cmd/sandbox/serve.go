package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/sandbox/aws"
	"github.com/orchestrate/orchestrate/test/tools"
)

// serve runs a new, empty sandbox until ctx ends.
func (c command) serve(ctx context.Context) error {
	// Nobody reads the output once "up" has returned.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	lock := c.lock()
	if held, err := lock.TryLock(); !held {
		return errors.Join(err, fmt.Errorf("another sandbox is using %s", c.dir))
	}
	defer func() { _ = lock.Close() }()
	if err := os.WriteFile(c.path("pid"), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}
	return c.runServers(ctx)
}

func (c command) runServers(ctx context.Context) error {
	needs := []tools.Tool{tools.Kubectl, tools.Terraform, tools.Tofu, tools.Providers}
	if c.aws {
		needs = append(needs, aws.Tools()...)
	}
	set, err := tools.Ensure(ctx, os.Stderr, needs...)
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(c.path("cluster")), os.RemoveAll(c.path("aws"))); err != nil {
		return err
	}
	cluster, err := sandbox.Start(ctx, sandbox.Options{Dir: c.path("cluster")})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	variables := append(tools.Offline(), "KUBECONFIG="+cluster.Kubeconfig(), "TF_CLI_CONFIG_FILE="+set.TerraformConfig())
	if c.aws {
		account, err := aws.Start(ctx, c.path("aws"))
		if err != nil {
			return err
		}
		defer account.Stop()
		variables = append(variables, account.Env()...)
	}
	if err := c.writeEnv(set, variables); err != nil {
		return err
	}
	fmt.Println(readyLine)
	<-ctx.Done()
	return os.Remove(c.path("env"))
}

// writeEnv writes the shell file that enters the sandbox.
func (c command) writeEnv(set *tools.Set, variables []string) error {
	var script strings.Builder
	fmt.Fprintf(&script, "export PATH=%s:%s:\"$PATH\"\n", quote(filepath.Join(c.checkout, "bin")), quote(set.Bin()))
	if c.aws {
		script.WriteString("unset AWS_PROFILE AWS_SESSION_TOKEN http_proxy https_proxy no_proxy\n")
	}
	for _, variable := range slices.Compact(slices.Sorted(slices.Values(variables))) {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&script, "export %s=%s\n", name, quote(value))
	}
	return os.WriteFile(c.path("env"), []byte(script.String()), 0o600)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
