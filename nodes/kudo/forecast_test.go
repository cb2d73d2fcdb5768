package kudo

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/orchestrate/orchestrate/internal/kube"
)

// The sandbox's API server reaches no webhook but KUDO's, so this one is a stand-in.
func TestASizeThatAdmissionChangesIsNotForeseen(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.URL.Query().Get("dryRun") != metav1.DryRunAll {
			t.Errorf("a plan sent %s %s", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"spec":{"replicas":3}}`)
	}))
	defer server.Close()
	instance := &kudoapi.Instance{ObjectMeta: metav1.ObjectMeta{UID: "db"}}
	cluster := &kube.Cluster{Typed: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
	p := &planner{node: &node{cluster: cluster}, live: family{instance}}
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: "n", Name: "db", OwnerReferences: []metav1.OwnerReference{{UID: "db", Controller: new(true)}},
	}}
	for replicas, certain := range map[int32]bool{3: true, 5: false} {
		set.Spec.Replicas = &replicas
		if err := p.checkScale(t.Context(), set); (err == nil) != certain {
			t.Errorf("asking for %d where 3 are admitted: %v", replicas, err)
		}
	}
}
