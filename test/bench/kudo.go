package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/orchestrate/orchestrate/test/sandbox"
)

const kudoUser = "orchestrate"

// link is both the name and the namespace of a node in the chain, so that each
// request can be put down to its node.
func link(i int) string { return fmt.Sprintf("link%d", i) }

// kudoFiles uses an operator without pods, which is healthy once its plan is complete.
func kudoFiles(length int) files {
	var env strings.Builder
	env.WriteString("name: \"chain\"\nnodes: [N=string]: {kind: \"kudo\", cluster: kubeconfig: \"kubeconfig\", name: N, namespace: N, operator: path: \"./link\"}\n")
	fmt.Fprintf(&env, "nodes: %s: {}\n", link(0))
	for i := 1; i < length; i++ {
		fmt.Fprintf(&env, "nodes: %s: parameters: UPSTREAM: nodes.%s.outputs.operatorVersion\n", link(i), link(i-1))
	}
	return files{
		"env.cue":  env.String(),
		"kudo.cue": "name: \"kudo\"\nnodes: kudo: {kind: \"kudo-controller\", cluster: kubeconfig: \"kubeconfig\"}\n",
		"link/operator.yaml": `apiVersion: kudo.dev/v1beta1
name: link
operatorVersion: 1.0.0
kubernetesVersion: 1.21.0
tasks: [{name: apply, kind: Apply, spec: {resources: [config.yaml]}}]
plans:
  deploy: {strategy: serial, phases: [{name: all, strategy: serial, steps: [{name: apply, tasks: [apply]}]}]}
`,
		"link/params.yaml":           "apiVersion: kudo.dev/v1beta1\nparameters: [{name: UPSTREAM, default: none}]\n",
		"link/templates/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Name }}\ndata:\n  upstream: \"{{ .Params.UPSTREAM }}\"\n",
	}
}

func (b *bench) kudoRows(ctx context.Context) error {
	dir := filepath.Join(b.dir, "kudo")
	cluster, err := sandbox.Start(ctx, sandbox.Options{Dir: filepath.Join(b.dir, "sandbox"), Log: b.log})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if err := errors.Join(kudoFiles(b.chain).write(dir), cluster.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), kudoUser, "default")); err != nil {
		return err
	}
	if err := b.ours(ctx, dir, "up", "--yes", "kudo.cue").run(); err != nil {
		return err
	}
	completed, err := watchCompletions(ctx, cluster, b.chain, b.ours(ctx, dir, "up", "--yes").run)
	if err != nil {
		return err
	}
	requests, err := cluster.Requests()
	if err != nil {
		return err
	}
	var toRequest, toWrite sample
	for i := 1; i < b.chain; i++ {
		request, write, err := edgeDelays(requests, link(i-1), link(i), completed[link(i-1)])
		if err != nil {
			return err
		}
		toRequest, toWrite = append(toRequest, request), append(toWrite, write)
	}
	spread := func(s sample) string {
		return fmt.Sprintf("median %s, worst %s", brief(s.median()), brief(slices.Max(s)))
	}
	b.add(row{
		work: fmt.Sprintf("From an upstream's healthy status to the dependent's first request, chain of %d KUDO nodes", b.chain),
		ours: spread(toRequest),
	})
	b.add(row{work: "The same, to its first write", ours: spread(toWrite)})
	b.note("Edge times are between arrivals in the API server's audit log, from KUDO's write of the COMPLETE status.")
	return nil
}

// watchCompletions runs up, and returns when each Instance was first seen
// COMPLETE. The audit log has no bodies, so it cannot tell which write that was.
func watchCompletions(ctx context.Context, cluster *sandbox.Cluster, count int, up func() error) (map[string]time.Time, error) {
	client, err := dynamic.NewForConfig(cluster.Config())
	if err != nil {
		return nil, err
	}
	instances := schema.GroupVersionResource{Group: "kudo.dev", Version: "v1beta1", Resource: "instances"}
	watcher, err := client.Resource(instances).Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	defer watcher.Stop()
	result := make(chan map[string]time.Time, 1)
	go func() { result <- completions(watcher, count) }()
	if err := up(); err != nil {
		return nil, err
	}
	select {
	case completed := <-result:
		return completed, nil
	case <-time.After(time.Minute):
		return nil, errors.New("up succeeded, but not every Instance was seen COMPLETE")
	}
}

func completions(watcher watch.Interface, count int) map[string]time.Time {
	completed := map[string]time.Time{}
	for event := range watcher.ResultChan() {
		instance, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			break
		}
		status, _, _ := unstructured.NestedString(instance.Object, "status", "planStatus", "deploy", "status")
		if status == "COMPLETE" && completed[instance.GetName()].IsZero() {
			completed[instance.GetName()] = time.Now()
		}
		if len(completed) == count {
			break
		}
	}
	return completed
}

// edgeDelays starts at the last write of upstream's status before it was seen
// complete, and ends at our next request, and our next write, about dependent.
func edgeDelays(requests []sandbox.Request, upstream, dependent string, seen time.Time) (request, write time.Duration, err error) {
	var healthy time.Time
	for _, r := range requests {
		if r.Resource == "instances/status" && r.Name == upstream && r.IsWrite() && r.Code == 200 && r.Time.Before(seen) {
			healthy = r.Time
		}
	}
	for _, r := range requests {
		if healthy.IsZero() || r.User != kudoUser || !r.Time.After(healthy) || r.Namespace != dependent && r.Name != dependent {
			continue
		}
		if request == 0 {
			request = r.Time.Sub(healthy)
		}
		if r.IsWrite() {
			return request, r.Time.Sub(healthy), nil
		}
	}
	return 0, 0, fmt.Errorf("the audit log lacks the edge from %s to %s", upstream, dependent)
}
