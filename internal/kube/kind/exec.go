package kind

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

// Exec implements nodes.Execer, with a kubeconfig whose namespace is the node's. A
// recorded node's cluster must be the recorded one.
func (b Base[M]) Exec(ctx context.Context, req *nodes.Request, run func(nodes.Shell) error) error {
	if _, err := b.OpenRecorded(ctx, req); err != nil {
		return err
	}
	namespace, _ := req.Inputs.Data["namespace"].(string)
	text, err := kube.Kubeconfig(req, cmp.Or(namespace, "default"))
	if err != nil {
		return err
	}
	// The state's lock lets in one command at a time, so the name can be fixed, and
	// the next command removes what a killed one left.
	file := filepath.Join(req.WorkDir, "exec", "kubeconfig")
	if err := localfs.Write(file, text); err != nil {
		return err
	}
	// These would lead helm elsewhere than the file does.
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HELM_KUBE") || strings.HasPrefix(variable, "HELM_NAMESPACE=")
	})
	err = run(nodes.Shell{Env: append(env, "KUBECONFIG="+file)})
	return errors.Join(err, os.RemoveAll(filepath.Dir(file)))
}
