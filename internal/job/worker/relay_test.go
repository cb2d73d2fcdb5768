package worker

import (
	"io"
	"net"
	"strings"
	"testing"
)

func TestRelayEndsWellIfTheWorkerLeavesInputUnread(t *testing.T) {
	t.Chdir(t.TempDir())
	listener, err := net.Listen("unix", socketName)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1))
			_, _ = io.WriteString(conn, "last words")
			_ = conn.Close()
		}
	}()
	staysOpen, command := io.Pipe()
	defer func() { _ = command.Close() }()

	var out strings.Builder
	err = Relay(t.Context(), io.MultiReader(strings.NewReader("heartbeat"), staysOpen), &out)
	if err != nil || out.String() != "last words" {
		t.Errorf("Relay passed on %q and returned %v, want the last words and no error", out.String(), err)
	}
}
