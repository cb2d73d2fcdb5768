package kops

import (
	"path/filepath"
	"testing"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/planfile"
	"github.com/orchestrate/orchestrate/nodes"
)

func TestASavedPlanInTheOverlayLeavesTheDigestAlone(t *testing.T) {
	req := &nodes.Request{Dir: t.TempDir(), Inputs: nodes.Values{Data: fromYAML(t,
		`{name: a.k8s.local, stateStore: "s3://b", zones: [a], target: terraform, overlay: .}`)}}
	digestWith := func(name, content string) string {
		t.Helper()
		if err := localfs.Write(filepath.Join(req.Dir, name), []byte(content)); err != nil {
			t.Fatal(err)
		}
		declared, err := New().Validate(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		return declared.Digest
	}
	before := digestWith("main.tf", `output "x" { value = 1 }`)
	if digestWith("review.plan", "{\n  \"format\": \""+planfile.Format+"\",\n}\n") != before {
		t.Error("a saved plan changed the digest")
	}
	if digestWith("sealed.plan", planfile.SealedMark+"x") != before {
		t.Error("an encrypted saved plan changed the digest")
	}
	if digestWith("policy.json", "{}") == before {
		t.Error("a file of the user's did not change the digest")
	}
}
