package terraform

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/tf"
	"github.com/orchestrate/orchestrate/nodes"
)

// The first release wrote this memo, for this state.
const (
	firstMemo = `{"version":1,"state":{"version":1,"place":"the environment's state store",` +
		`"lineage":"ed01ddfb-cce2-5ad2-a6a7-beae8dd7703b","serial":1,` +
		`"contents":"2fd99b348e1fd5657ff36ae503c8a0e1a9c5319850ff0ce3b38daf42072913f1",` +
		`"applied":"639e35994dee0c95153c8c864df348ddcede03f645ddafff3e36d0cc28bd5cf6"}}`
	firstState = `{"version": 4, "serial": 1, "lineage": "ed01ddfb-cce2-5ad2-a6a7-beae8dd7703b", "resources": [
		{"mode": "managed", "type": "terraform_data", "name": "r", "instances": [
			{"index_key": "a<b", "attributes": {"id": "25b2ef93-726a-d62b-737c-7649df5b683d"}}]}]}`
)

func TestMemoOfTheFirstReleaseStillOpens(t *testing.T) {
	archive, err := (*tf.Source)(nil).Edit(map[string][]byte{"main.tf": {}}).Archive()
	if err != nil {
		t.Fatal(err)
	}
	req := &nodes.Request{
		// A local state is read without the program, so this one may fail.
		Inputs:   nodes.Values{Data: map[string]any{"source": "./gone", "binary": "false"}},
		Prior:    &nodes.Prior{Memo: []byte(firstMemo)},
		Recorded: true, WorkDir: t.TempDir(), CacheDir: t.TempDir(), Storage: nodes.Storage{Dir: t.TempDir()},
		Progress: func(string) {}, Log: io.Discard,
	}
	req.Prior.Source = func(context.Context) ([]byte, error) { return archive, nil }
	n, err := (&driver{}).newNode(req)
	if err != nil || string(n.encodeMemo(n.memo.State)) != firstMemo {
		t.Fatalf("the memo is not written as it was read: %v", err)
	}
	const listed = `[{"path":"terraform_data.r[\"a<b\"]","op":"remove","destructive":true}]`
	for name, c := range map[string]struct{ state, want string }{
		"its own state":               {firstState, listed},
		"a copy with another lineage": {strings.Replace(firstState, "ed01", "0000", 1), listed},
		"another state":               {strings.NewReplacer("ed01", "0000", "25b2", "0000").Replace(firstState), ""},
	} {
		file := filepath.Join(req.Storage.Dir, "terraform.tfstate")
		if err := os.WriteFile(file, []byte(c.state), 0o600); err != nil {
			t.Fatal(err)
		}
		plan, err := (&driver{}).PlanDelete(t.Context(), req)
		if (err != nil) != (c.want == "") || err == nil && data.Text(plan.Changes) != c.want {
			t.Errorf("%s: got %+v, %v", name, plan, err)
		}
	}
}
