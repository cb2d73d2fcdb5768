package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	kudo "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pausable makes the controller slow to notice changes in some namespaces, while
// the webhook goes on answering. Every reconciliation starts by reading its
// Instance, and is tried again later if it cannot.
type pausable struct {
	client.Client
	dir string
}

func (p pausable) Get(ctx context.Context, key client.ObjectKey, into runtime.Object) error {
	if _, ok := into.(*kudo.Instance); ok && p.dir != "" {
		if _, err := os.Stat(filepath.Join(p.dir, key.Namespace)); err == nil {
			return fmt.Errorf("namespace %s is paused", key.Namespace)
		}
	}
	return p.Client.Get(ctx, key, into)
}
