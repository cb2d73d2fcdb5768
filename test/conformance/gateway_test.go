package conformance_test

import (
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/test/sandbox/process"
)

// An outage is a way in which a server cannot be asked.
type outage int

const (
	noOutage outage = iota
	closedPort
	rejectedCredentials
	// notFound is a gateway that has lost its route, and answers 404 to everything.
	notFound
)

// An upstream is the server behind a gateway.
type upstream struct {
	// serve answers a request, and reject answers one whose credentials are no good.
	serve, reject http.Handler
	isWrite       func(*http.Request) bool
	tls           bool
}

// A gateway is the only way from a driver to its server.
type gateway struct {
	upstream
	address string
	server  *httptest.Server

	mu      sync.Mutex
	outage  outage
	count   int
	written []string
}

func newGateway(t *testing.T, u upstream) *gateway {
	t.Helper()
	port, err := process.FreePort()
	must(t, err)
	g := &gateway{upstream: u, address: process.Address(port)}
	must(t, g.open())
	t.Cleanup(g.close)
	return g
}

func quiet() *stdlog.Logger { return stdlog.New(io.Discard, "", 0) }

// proxy passes requests on to a server, with their Host as it is.
func proxy(t *testing.T, address string, transport http.RoundTripper) http.Handler {
	t.Helper()
	target, err := url.Parse(address)
	must(t, err)
	p := httputil.NewSingleHostReverseProxy(target)
	p.Transport, p.FlushInterval, p.ErrorLog = transport, -1, quiet()
	return p
}

func (g *gateway) open() error {
	listener, err := net.Listen("tcp", g.address)
	if err != nil {
		return err
	}
	g.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: g, ErrorLog: quiet()}}
	if g.tls {
		g.server.EnableHTTP2 = true
		g.server.StartTLS()
	} else {
		g.server.Start()
	}
	return nil
}

func (g *gateway) close() {
	_ = g.server.Config.Close() // This ends watches, for which the next line would wait.
	g.server.Close()
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	write := g.isWrite(r)
	g.mu.Lock()
	g.count++
	if write && g.outage == noOutage {
		g.written = append(g.written, r.Method+" "+r.URL.Path)
	}
	outage := g.outage
	g.mu.Unlock()
	switch outage {
	case rejectedCredentials:
		g.reject.ServeHTTP(w, r)
	case notFound:
		http.NotFound(w, r)
	default:
		g.serve.ServeHTTP(w, r)
	}
}

// during runs a function in an outage.
func (g *gateway) during(o outage, run func() error) error {
	if o == closedPort {
		g.close()
		return errors.Join(run(), g.open())
	}
	set := func(o outage) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.outage = o
	}
	set(o)
	defer set(noOutage)
	return run()
}

// writes lists the requests for a change that reached the server.
func (g *gateway) writes() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.written)
}

func (g *gateway) requests() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.count
}
