// Command sandbox starts and stops a sandbox that outlives it, for trying
// orchestrate by hand. It keeps everything in .sandbox, in the checkout.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/orchestrate/orchestrate/test/tools"
)

// readyLine is the last thing that "serve" says to "up".
const readyLine = "ready"

type command struct {
	checkout, dir string
	aws           bool
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run() error {
	checkout, err := tools.Checkout()
	if err != nil {
		return err
	}
	c := command{checkout: checkout}
	flag.StringVar(&c.dir, "dir", filepath.Join(checkout, ".sandbox"), "where to keep the sandbox")
	flag.BoolVar(&c.aws, "aws", true, "include kops and a simulated AWS account")
	flag.Parse()
	if c.dir, err = filepath.Abs(c.dir); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch flag.Arg(0) {
	case "up":
		return c.up(ctx)
	case "down":
		return c.down(ctx)
	case "serve":
		return c.serve(ctx)
	}
	return errors.New("usage: sandbox [-dir DIR] [-aws=false] up | down | serve")
}

func (c command) path(name string) string { return filepath.Join(c.dir, name) }

// lock is held by "serve" while it runs, which is what makes its pid file trustworthy.
func (c command) lock() *flock.Flock { return flock.New(c.path("lock")) }

func (c command) running() (bool, error) {
	lock := c.lock()
	free, err := lock.TryLock()
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, lock.Close())
}

func (c command) up(ctx context.Context) error {
	running, err := c.running()
	if err != nil {
		return err
	}
	if !running {
		if err := c.detach(ctx); err != nil {
			return err
		}
	}
	fmt.Printf("The sandbox is up. Enter it with:\n\n  . %s\n\nand stop it with \"make sandbox-down\".\n", quote(c.path("env")))
	return nil
}

// detach runs "serve" in a session of its own, and relays what it says until it is ready.
func (c command) detach(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "-dir", c.dir, "-aws="+strconv.FormatBool(c.aws), "serve")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if lines.Text() == readyLine {
			return nil
		}
		fmt.Fprintln(os.Stderr, lines.Text())
	}
	return fmt.Errorf("it did not start: %w", cmd.Wait())
}

func (c command) down(ctx context.Context) error {
	running, err := c.running()
	if err != nil {
		return err
	}
	if !running {
		fmt.Println("The sandbox is not running.")
		return nil
	}
	text, err := os.ReadFile(c.path("pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return err
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping process %d: %w", pid, err)
	}
	lock := c.lock()
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	fmt.Println("The sandbox has stopped.")
	return lock.Close()
}
