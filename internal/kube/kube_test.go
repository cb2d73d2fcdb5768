package kube

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/orchestrate/orchestrate/nodes"
)

func TestAnyNameGivesItsOwnValidLabel(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("aZ0-_. /é世\n")
	names := map[string]string{}
	for range 5000 {
		name := make([]rune, random.IntN(1<<random.IntN(8)))
		for i := range name {
			name[i] = alphabet[random.IntN(len(alphabet))]
		}
		label := LabelValue(string(name))
		if problems := validation.IsValidLabelValue(label); len(problems) > 0 || label == "" {
			t.Fatalf("%q gives %q: %v", string(name), label, problems)
		}
		if other, seen := names[label]; seen && other != string(name) {
			t.Fatalf("%q and %q both give %q", other, string(name), label)
		}
		names[label] = string(name)
	}
}

func TestOnlyWhatMayPassIsTransient(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	unreasoned := &apierrors.StatusError{ErrStatus: metav1.Status{Code: 500, Message: "failed to create typed patch object"}}
	for _, c := range []struct {
		err  error
		want bool
	}{
		{fmt.Errorf("reading: %w", refused), true},
		{apierrors.NewInternalError(errors.New("failed calling webhook")), true},
		{apierrors.NewTooManyRequests("slow down", 1), true},
		{apierrors.NewInternalError(errors.New(`webhook "w" denied the request`)), false},
		{unreasoned, false},
		{apierrors.NewNotFound(schema.GroupResource{}, "x"), false},
		{credentialError{refused}, false},
		{nil, false},
	} {
		if got := IsTransient(c.err); got != c.want {
			t.Errorf("IsTransient(%v) = %v", c.err, got)
		}
	}
}

// tokenServer accepts one token at a time. A real API server's tokens last at
// least ten minutes.
func tokenServer(t *testing.T, token *atomic.Value) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer ", token.Load()) || r.UserAgent() != Manager {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "u"}}`)
	}))
	t.Cleanup(server.Close)
	return server
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func kubeconfig(server, user string) string {
	return fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
  clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: c, user: %s}]}`, server, user)
}

func TestCredentialsAreRenewed(t *testing.T) {
	const plugin = `{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: IfAvailable, command: cat, args: [answer]}}`
	for name, files := range map[string]func(token string) (user, answer string){
		"kubeconfig": func(token string) (string, string) { return "{token: " + token + "}", "" },
		"plugin":     func(token string) (string, string) { return plugin, `{"status": {"token": "` + token + `"}}` },
	} {
		t.Run(name, func(t *testing.T) {
			var accepted atomic.Value
			var concealed []string
			server := tokenServer(t, &accepted)
			req := &nodes.Request{
				Dir: t.TempDir(), Inputs: nodes.Values{Data: map[string]any{Field: map[string]any{"kubeconfig": "config"}}},
				Conceal: func(secrets ...string) { concealed = append(concealed, secrets...) },
			}
			issue := func(token string) {
				accepted.Store(token)
				user, answer := files(token)
				write(t, filepath.Join(req.Dir, "config"), "# YAML\n"+kubeconfig(server.URL, user))
				write(t, filepath.Join(req.Dir, "answer"), answer)
			}
			issue("first")
			cluster, err := NewPool().Connect(req)
			if err != nil {
				t.Fatal(err)
			}
			for _, token := range []string{"first", "second"} {
				issue(token)
				if uid, err := cluster.UID(t.Context()); uid != "u" || !slices.Contains(concealed, token) {
					t.Errorf("with token %s: UID %q, error %v, concealed %q", token, uid, err, concealed)
				}
			}
			accepted.Store("another")
			if _, err := cluster.UID(t.Context()); err == nil || !strings.Contains(err.Error(), "rejected the credentials") {
				t.Errorf("with a bad token: %v", err)
			}
			write(t, filepath.Join(req.Dir, "config"), "# YAML\n"+kubeconfig("https://127.0.0.1:1", "{token: another}"))
			if _, err := cluster.UID(t.Context()); err == nil || !strings.Contains(err.Error(), "changed during the run") {
				t.Errorf("with another server's credentials: %v", err)
			}
		})
	}
}

func TestAKubeconfigThatNamesNoClusterIsRefused(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KUBECONFIG", filepath.Join(dir, "absent"))
	write(t, filepath.Join(dir, "config"), "# YAML\n"+kubeconfig("", "{}"))
	for want, cluster := range map[string]map[string]any{
		"has no current context": {"current": true},
		"names no cluster":       {"current": false},
		"cannot read kubeconfig": {"kubeconfig": "absent"},
		`has no context "other"`: {"kubeconfig": "config", "context": "other"},
		"has no server":          {"kubeconfig": "config"},
		"kubeconfig is empty":    {"kubeconfig": "", "context": "c"},
	} {
		_, err := NewPool().ConnectTo(&nodes.Request{Dir: dir}, cluster, nil)
		if !errors.As(err, new(*nodes.Refusal)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want a refusal with %q", cluster, err, want)
		}
	}
}
