package job

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

// sites holds a command's. The zero value is ready.
type sites struct {
	mu     sync.Mutex
	pool   *kube.Pool
	bySpec map[string]*site
}

func (all *sites) get(node *nodes.Request, s spec) (*site, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.pool == nil {
		all.pool, all.bySpec = kube.NewPool(), map[string]*site{}
	}
	cluster, err := all.pool.ConnectTo(node, s.Cluster, field(kube.Field))
	if err != nil {
		return nil, err
	}
	key := cluster.Config.Host + data.Digest(s)
	if at := all.bySpec[key]; at == nil || at.cluster != cluster {
		all.bySpec[key] = newSite(s, cluster)
	}
	return all.bySpec[key], nil
}

func (all *sites) close(ctx context.Context, environment string) (unremoved error) {
	if all.pool == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeToTidy)
	defer cancel()
	for _, at := range all.bySpec {
		for len(at.names) > 0 && at.hasPods(ctx, environment) && await.Sleep(ctx, 100*time.Millisecond) {
		}
		unremoved = cmp.Or(unremoved, at.unremoved)
	}
	_ = all.pool.Close()
	return unremoved
}

// hasPods is false if that cannot be told.
func (s *site) hasPods(ctx context.Context, environment string) bool {
	pods, err := s.cluster.Typed.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{LabelSelector: environmentLabel + "=" + environment})
	return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return s.names[pod.Labels[batchv1.JobNameLabel]] })
}
