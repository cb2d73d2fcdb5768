package sandbox

import (
	"archive/tar"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/remotecommand"

	"github.com/orchestrate/orchestrate/test/sandbox/process"
)

// serveKubelet stands for everything that the API server reaches inside a
// cluster. One port is both its egress proxy and every node's kubelet.
func (c *Cluster) serveKubelet() (io.Closer, error) {
	cert, err := tls.LoadX509KeyPair(c.path("server.crt"), c.path("server.key"))
	if err != nil {
		return nil, err
	}
	clients := x509.NewCertPool()
	clients.AddCert(c.ca.cert)
	listener, err := tls.Listen("tcp", process.Address(c.kubeletPort), &tls.Config{
		Certificates: []tls.Certificate{cert},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clients,
	})
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodConnect:
				c.tunnel(w, r)
			case c.hostPods.serve(w, r):
			case strings.HasPrefix(r.URL.Path, "/exec/"):
				serveExec(w, r, emptyFiles{})
			default:
				http.Error(w, "no container really runs in the sandbox", http.StatusNotImplemented)
			}
		}),
	}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	return server, nil
}

// tunnel connects the API server to the kubelet or to KUDO's webhook, and to
// nothing else, whatever address it asks for.
func (c *Cluster) tunnel(w http.ResponseWriter, r *http.Request) {
	port := c.kubeletPort
	if !strings.HasSuffix(r.Host, fmt.Sprintf(":%d", port)) {
		if !c.kudo.servesAt(r.Context(), r.Host) {
			http.Error(w, "connection refused", http.StatusServiceUnavailable)
			return
		}
		port = c.kudo.port
	}
	server, err := net.Dial("tcp", process.Address(port))
	if err != nil {
		http.Error(w, "connection refused", http.StatusServiceUnavailable)
		return
	}
	defer func() { _ = server.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, buffered)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server) // Either side may hang up.
}

func serveExec(w http.ResponseWriter, r *http.Request, executor remotecommand.Executor) {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	remotecommand.ServeExec(w, r, executor, "", "", "", r.URL.Query()["command"], options,
		time.Minute, time.Minute, []string{"v4.channel.k8s.io"})
}

// emptyFiles answers the two commands with which a KUDO pipe task fetches a
// file from a pod, as if every file existed and were empty.
type emptyFiles struct{}

func (emptyFiles) ExecInContainer(_ context.Context, _, _, _ string, command []string,
	_ io.Reader, stdout, _ io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	line := strings.Join(command, " ")
	if stdout == nil {
		return fmt.Errorf("%q has nowhere to write", line)
	}
	if strings.HasPrefix(line, "stat -c %s ") {
		_, err := fmt.Fprint(stdout, "0\r\n") // KUDO asks for a terminal, and expects its line ending.
		return err
	}
	if file, ok := strings.CutPrefix(line, "tar cf - "); ok {
		archive := tar.NewWriter(stdout)
		if err := archive.WriteHeader(&tar.Header{Name: strings.TrimLeft(file, "/"), Mode: 0o600}); err != nil {
			return err
		}
		return archive.Close()
	}
	return fmt.Errorf("the sandbox cannot run %q", line)
}
