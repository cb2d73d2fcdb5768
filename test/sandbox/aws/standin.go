package aws

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/sandbox/process"
)

// A standIn plays one cluster's load balancer and what its machines would run.
type standIn struct {
	account  *Account
	name     string
	balancer net.Listener
	// cluster and client are nil while there are no machines. They, joined and
	// addons belong to run.
	cluster *sandbox.Cluster
	client  kubernetes.Interface
	joined  map[string]Machine
	addons  addons

	mu sync.Mutex
	// apiServer is where the balancer leads, or empty.
	apiServer string
	journal   []string
}

// standInFor starts a cluster's stand-in when its first load balancer is made.
func (a *Account) standInFor(name string) (*standIn, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.standIns[name]; s != nil {
		return s, nil
	}
	balancer, err := net.Listen("tcp", process.Address(0))
	if err != nil {
		return nil, err
	}
	s := &standIn{account: a, name: name, balancer: balancer}
	a.standIns[name] = s
	context.AfterFunc(a.life, func() { _ = balancer.Close() })
	a.running.Go(s.balance)
	a.running.Go(func() { s.run(a.life) })
	return s, nil
}

// Journal returns what has happened to a cluster's machines, in order: lines
// such as "joined workers 1.34.3", "left workers with 0 pods" and, for a changed
// add-on, "applied coredns.addons.k8s.io", and errors.
func (a *Account) Journal(cluster string) []string {
	a.mu.Lock()
	s := a.standIns[cluster]
	a.mu.Unlock()
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.journal)
}

func (s *standIn) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line := fmt.Sprintf(format, args...); !strings.HasPrefix(line, "error") || !slices.Contains(s.journal, line) {
		s.journal = append(s.journal, line)
	}
}

func (s *standIn) leadTo(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apiServer = address
}

func (s *standIn) balance() {
	for {
		client, err := s.balancer.Accept()
		if err != nil {
			return
		}
		s.mu.Lock()
		address := s.apiServer
		s.mu.Unlock()
		go relay(client, address)
	}
}

func relay(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	if address == "" {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// run follows the account until ctx ends. It looks often, because kops waits
// half a minute if a new machine has not joined when it first checks.
func (s *standIn) run(ctx context.Context) {
	defer s.shutDown()
	for {
		if err := s.follow(ctx); err != nil && ctx.Err() == nil {
			s.note("error: %v", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(400 * time.Millisecond):
		}
	}
}

func (s *standIn) follow(ctx context.Context) error {
	machines, err := s.account.Machines(ctx, s.name)
	if err != nil {
		return err
	}
	if len(machines) == 0 {
		s.shutDown()
	}
	if s.cluster == nil {
		if !slices.ContainsFunc(machines, func(m Machine) bool { return m.role() == controlPlane }) {
			return nil
		}
		// Booting takes a while, so the machines are listed again afterwards.
		return s.boot(ctx)
	}
	if err := s.syncNodes(ctx, machines); err != nil {
		return err
	}
	s.leadTo(strings.TrimPrefix(s.cluster.Host(), "https://"))
	return s.syncAddons(ctx)
}

func (s *standIn) boot(ctx context.Context) error {
	content, err := s.account.ReadState(ctx, s.name, "pki/private/kubernetes-ca/keyset.yaml")
	if err != nil {
		return err
	}
	var keyset struct {
		Spec struct {
			Keys []struct{ PublicMaterial, PrivateMaterial []byte }
		}
	}
	if err := yaml.Unmarshal(content, &keyset); err != nil || len(keyset.Spec.Keys) != 1 {
		return errors.Join(errors.New("the cluster's CA is not one key pair"), err)
	}
	dir := filepath.Join(s.account.dir, "clusters", s.name)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	ca := keyset.Spec.Keys[0]
	s.cluster, err = sandbox.Start(ctx, sandbox.Options{
		Dir: dir, NoNodes: true, CACert: ca.PublicMaterial, CAKey: ca.PrivateMaterial, DNSNames: []string{"api.internal." + s.name},
	})
	if err != nil {
		return err
	}
	s.joined, s.addons = map[string]Machine{}, addons{}
	s.client, err = kubernetes.NewForConfig(s.cluster.Config())
	return err
}

func (s *standIn) shutDown() {
	if s.cluster != nil {
		s.leadTo("")
		s.cluster.Stop()
		s.cluster, s.client = nil, nil
	}
}
