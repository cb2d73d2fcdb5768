package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A command is a program, ready to run in a directory.
type command struct {
	*exec.Cmd
	output bytes.Buffer
}

func (b *bench) command(ctx context.Context, dir, program string, args ...string) *command {
	c := &command{Cmd: exec.CommandContext(ctx, program, args...)}
	c.Dir, c.Stdout, c.Stderr = dir, &c.output, &c.output
	c.Env = append(b.set.Env(), "HOME="+b.dir, "ORCHESTRATE_CACHE_DIR="+b.cache(), "TG_TF_PATH="+b.set.Path("terraform"))
	c.Env = append(c.Env, b.env...)
	c.Cancel = func() error { return c.Process.Signal(os.Interrupt) }
	return c
}

func (b *bench) cache() string { return filepath.Join(b.dir, "cache") }

func (b *bench) ours(ctx context.Context, dir string, args ...string) *command {
	if args[0] == "up" || args[0] == "plan" {
		args = append(args, "--parallel", strconv.Itoa(b.parallel))
	}
	return b.command(ctx, dir, b.binary, args...)
}

// withTerraform has the command find a shell script in place of Terraform.
func (c *command) withTerraform(script string) error {
	dir := c.Dir + ".bin"
	c.Env = append(c.Env, "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return files{"terraform": "#!/bin/sh\n" + script}.write(dir)
}

func (c *command) failed(err error) error {
	if err == nil {
		return nil
	}
	text := c.output.String()
	return fmt.Errorf("%s: %w\n%s", c, err, text[max(0, len(text)-2000):])
}

func (c *command) run() error { return c.failed(c.Run()) }

// A sample is the times of several runs.
type sample []time.Duration

func (s *sample) time(action func() error) error {
	start := time.Now()
	err := action()
	*s = append(*s, time.Since(start))
	return err
}

func (s sample) median() time.Duration {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(s)/2] + sorted[(len(s)-1)/2]) / 2
}

// repeat returns the median time of a command.
func repeat(times int, next func() *command) (time.Duration, error) {
	var runs sample
	for range times {
		if err := runs.time(next().run); err != nil {
			return 0, err
		}
	}
	return runs.median(), nil
}

// peakMemory is the most bytes that a finished command held.
func (c *command) peakMemory() int64 {
	usage := c.ProcessState.SysUsage().(*syscall.Rusage)
	if runtime.GOOS == "darwin" {
		return usage.Maxrss
	}
	return usage.Maxrss * 1024
}

// ownCPU runs the command and returns its CPU time without its children's.
// Waiting reports only the sum, so it reads /proc while the process is a zombie.
func (c *command) ownCPU() (time.Duration, error) {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every Linux port.
	if err := c.Start(); err != nil {
		return 0, err
	}
	for ; ; time.Sleep(100 * time.Millisecond) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.Process.Pid))
		if err != nil {
			_ = c.Cancel()
			_ = c.Wait()
			return 0, err
		}
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); fields[0] == "Z" {
			var user, system int64
			if _, err := fmt.Sscan(fields[11]+" "+fields[12], &user, &system); err != nil {
				return 0, err
			}
			return time.Duration(user+system) * tick, c.failed(c.Wait())
		}
	}
}
