package job

import (
	"context"
	"sync"
	"time"

	"github.com/orchestrate/orchestrate/internal/kube"
)

// A site is one runner, as many nodes share it.
type site struct {
	spec
	cluster *kube.Cluster
	// swept is done once the Jobs of earlier runs are gone, and tried once a pod was.
	swept, tried sync.Once
	// explaining holds a token while the cluster is asked why a pod has not started.
	explaining chan struct{}

	mu sync.Mutex
	// running counts our pods there. idle is when the last of them ended.
	running int
	idle    time.Time
	// refusal is why no pod can start, once that is known.
	refusal error
	// unremoved says why a Job could not be removed.
	unremoved error
	// names are those of the Jobs that this command has made.
	names map[string]bool
}

func newSite(s spec, cluster *kube.Cluster) *site {
	return &site{spec: s, cluster: cluster, explaining: make(chan struct{}, 1), idle: time.Now(), names: map[string]bool{}}
}

func (s *site) handle(namespace, name string) handle {
	return handle{cluster: s.cluster, namespace: namespace, name: name}
}

func (s *site) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

// overdue reports whether a pod has waited too long. The time counts only while none of ours
// is running, since it may be waiting for their room.
func (s *site) overdue(since time.Time) (overdue bool) {
	s.change(func() {
		overdue = s.running == 0 && min(time.Since(since), time.Since(s.idle)) > s.startTimeout()
	})
	return overdue
}

// explainer says why a Job's pod has not started. That reads all the namespace's pods and events,
// so Jobs take turns. One whose turn does not come soon repeats its last answer, and goes back to
// looking for its pod.
func (s *site) explainer(job handle) kube.Explainer {
	var last []kube.Reason
	return func(ctx context.Context) []kube.Reason {
		select {
		case s.explaining <- struct{}{}:
			last = s.cluster.ExplainJob(ctx, job.namespace, job.name)
			<-s.explaining
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		return last
	}
}
