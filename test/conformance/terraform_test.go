package conformance_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

// terraformFixture keeps its state in an http backend, which is the hardest case:
// to Terraform, a 404 from there means that there is no state.
func terraformFixture(t *testing.T, _ *servers) fixture {
	set, world := harness.Tools(t, tools.Terraform), t.TempDir()
	g := newGateway(t, upstream{
		serve: &stateServer{},
		reject: http.HandlerFunc(func(w http.ResponseWriter,
			_ *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
		}),
		isWrite: func(r *http.Request) bool { return r.Method != http.MethodGet },
	})
	return fixture{
		gateway: g,
		tags: []string{
			"backend=" + g.server.URL, "world=" + world,
			"binary=" + set.Path("terraform"), "config=" + set.TerraformConfig(),
		},
		look: func(context.Context) (objects, error) { return readThings(world) },
		want: func(edition int) map[string]string {
			return map[string]string{
				`terraform_data.thing["constant"]`:                         "always",
				`terraform_data.thing["setting"]`:                          fmt.Sprint(edition),
				fmt.Sprintf(`terraform_data.thing["only-in-%d"]`, edition): "always",
			}
		},
	}
}

// readThings reads the files NAME.ID that testdata/terraform makes.
func readThings(dir string) (objects, error) {
	entries, err := os.ReadDir(dir)
	found := objects{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		name, id, _ := strings.Cut(entry.Name(), ".")
		address := fmt.Sprintf("terraform_data.thing[%q]", name)
		if _, twice := found[address]; twice {
			return nil, fmt.Errorf("%s exists twice", address)
		}
		found[address] = object{ID: id, Value: string(content)}
	}
	return found, err
}

// A stateServer is the server side of Terraform's http backend. It grants every lock.
type stateServer struct {
	mu    sync.Mutex
	state []byte
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.Method == http.MethodPost:
		s.state, _ = io.ReadAll(r.Body) // Terraform notices a damaged state.
	case r.Method == http.MethodGet && s.state == nil:
		http.NotFound(w, r)
	case r.Method == http.MethodGet:
		_, _ = w.Write(s.state)
	}
}
