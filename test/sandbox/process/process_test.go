package process_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrate/orchestrate/test/sandbox/process"
)

// TestMain doubles as a program that starts a server and is then killed. The
// server and its child inherit descriptor 3, so that pipe ends when they do.
func TestMain(m *testing.M) {
	log := os.Getenv("STARTER_LOG")
	if log == "" {
		os.Exit(m.Run())
	}
	syscall.CloseOnExec(3)
	cmd := exec.Command("sh", "-c", "sleep 600 & echo started >&3; wait")
	cmd.ExtraFiles = []*os.File{os.NewFile(3, "pipe")}
	if _, err := process.Start(cmd, log); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	time.Sleep(10 * time.Minute)
}

func TestNothingOutlivesAKilledStarter(t *testing.T) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	starter := exec.CommandContext(t.Context(), os.Args[0])
	starter.Env = append(os.Environ(), "STARTER_LOG="+filepath.Join(t.TempDir(), "log"))
	starter.ExtraFiles = []*os.File{write}
	if err := errors.Join(starter.Start(), write.Close(), read.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(read).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := starter.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = starter.Wait() // It was killed.
	if _, err := io.ReadAll(read); err != nil {
		t.Fatalf("the server or its child is still running: %v", err)
	}
}

func TestAnEarlyExitIsReportedWithTheLog(t *testing.T) {
	p, err := process.Start(exec.Command("sh", "-c", "echo bad flag; exit 2"), filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	err = p.Await(t.Context(), func(context.Context) error { return errors.New("not yet") })
	if err == nil || !strings.Contains(err.Error(), "exit status 2") || !strings.Contains(err.Error(), "bad flag") {
		t.Errorf("got %v, want the exit status and the log", err)
	}
}

// Without reservation, 500 draws from 20,000 would almost surely repeat.
func TestAPortIsGivenOutOnce(t *testing.T) {
	seen := map[int]bool{}
	for range 500 {
		port, err := process.FreePort()
		if err != nil || seen[port] {
			t.Fatalf("got port %d again, or the error %v", port, err)
		}
		seen[port] = true
	}
}
