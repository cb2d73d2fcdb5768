// Package kube is the connection to Kubernetes that the cluster kinds share.
//
// A Pool hands out one Cluster for each way of reaching an API server. An
// Identity records which cluster a node was applied to. A Ref names an object.
//
// An object is gone only if the API server says so of that very object, or shows
// that it has no such kind. Get, List, Delete and AwaitGone hold to that, and give
// an error for any other answer, so nothing else should read a 404.
//
// An Owner is the node that an object's labels name. An object is kept if it is to
// outlive its node, and is then disowned: it loses the node's label and retains the
// environment's, by which later deletions know to spare its namespace and its CRD.
package kube

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Manager is our user agent and our field manager.
const Manager = "orchestrate"

// discoveryTimeout bounds discovery, whose interfaces take no context.
const discoveryTimeout = 30 * time.Second

// silenceLibraries stops client-go's process-wide loggers from writing to stderr.
var silenceLibraries = sync.OnceFunc(func() {
	klog.SetLogger(logr.Discard())
	controllerlog.SetLogger(logr.Discard())
})

// A Pool shares clusters between the nodes of one command.
type Pool struct {
	mu       sync.Mutex
	clusters map[string]*Cluster
}

// NewPool returns an empty Pool.
func NewPool() *Pool {
	silenceLibraries()
	return &Pool{clusters: map[string]*Cluster{}}
}

// A Cluster holds the clients of one API server. They share one connection,
// are not throttled, and renew their credentials.
type Cluster struct {
	// Config and HTTP are for building more clients. Neither is to be modified.
	Config *rest.Config
	HTTP   *http.Client
	// Client serves built-in types and unstructured objects.
	Client  client.Client
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface
	// Mapper asks the server again about a kind that it does not know.
	Mapper meta.RESTMapper
	// Discovery is cached until it is invalidated.
	Discovery discovery.CachedDiscoveryInterface

	uncached  discovery.DiscoveryInterface
	metadata  metadata.Interface
	transport *renewingTransport
	mu        sync.Mutex
	lastUID   string
}

// Connect returns the cluster that a node's inputs name. It sends no request.
func (p *Pool) Connect(req *nodes.Request) (*Cluster, error) {
	if err := RefuseSecretArguments(req.Inputs, nodes.Path{Field}); err != nil {
		return nil, err
	}
	return p.ConnectTo(req, req.Inputs.Data[Field], nodes.Path{Field})
}

// ConnectTo is Connect for any value of #Cluster, found at the given field.
func (p *Pool) ConnectTo(req *nodes.Request, value any, at nodes.Path) (*Cluster, error) {
	s, err := parseSpec(value, at)
	if err != nil {
		return nil, err
	}
	// The files are read each time, since a node may rewrite them during the run.
	dir := req.Dir
	config, err := s.config(dir)
	if err != nil {
		return nil, nodes.Refuse(at, "%v", err)
	}
	key := data.Digest([]any{s, dir, config.Host, config.TLSClientConfig, config.BearerToken, config.ExecProvider})
	p.mu.Lock()
	defer p.mu.Unlock()
	if cluster, ok := p.clusters[key]; ok {
		return cluster, nil
	}
	cluster, err := newCluster(&renewingTransport{
		host: config.Host, dir: dir, conceal: req.Conceal,
		load: func() (*rest.Config, error) { return s.config(dir) },
	})
	if err != nil {
		return nil, nodes.Refuse(at, "cannot use the cluster at %s: %v", config.Host, err)
	}
	p.clusters[key] = cluster
	return cluster, nil
}

func newCluster(transport *renewingTransport) (*Cluster, error) {
	config := &rest.Config{
		Host: transport.host, Transport: transport, QPS: -1, UserAgent: Manager, WarningHandler: rest.NoWarnings{},
	}
	c := &Cluster{Config: config, transport: transport}
	var err error
	if c.HTTP, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	bounded := &http.Client{Transport: c.HTTP.Transport, Timeout: discoveryTimeout}
	uncached, err := discovery.NewDiscoveryClientForConfigAndClient(config, bounded)
	if err != nil {
		return nil, err
	}
	c.uncached, c.Discovery = uncached, memory.NewMemCacheClient(uncached)
	mapper, err := apiutil.NewDynamicRESTMapper(config, bounded)
	if err != nil {
		return nil, err
	}
	c.Mapper = explainingMapper{mapper}
	if c.Typed, err = kubernetes.NewForConfigAndClient(config, c.HTTP); err != nil {
		return nil, err
	}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(config, c.HTTP); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, c.HTTP); err != nil {
		return nil, err
	}
	if c.Client, err = client.New(config, client.Options{HTTPClient: c.HTTP, Mapper: c.Mapper}); err != nil {
		return nil, fmt.Errorf("building a client: %w", err)
	}
	return c, nil
}

// Close drops the idle connections. It may be called more than once.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cluster := range p.clusters {
		cluster.transport.close()
	}
	return nil
}
