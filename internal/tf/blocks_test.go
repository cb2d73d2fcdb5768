package tf

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

func TestValuesOfBlocksStayText(t *testing.T) {
	pieces := []string{"$", "%", "{", "}", "${", "%{", "$${", `"`, `\`, "\n", "~", "var.x", "é", "//", " "}
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		var text strings.Builder
		for range 1 + random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		given := map[string]any{"tags": map[string]any{text.String(): text.String()}}
		want := cty.ObjectVal(map[string]cty.Value{text.String(): cty.StringVal(text.String())})
		m := moduleOf(t, "", "")
		m.Providers = map[string]any{"aws": given}
		inJSON, errJSON := m.providersText(m.Source.terraform)
		inHCL, errHCL := m.settingsAsHCL("s3", given)
		if errJSON != nil || errHCL != nil {
			t.Fatal(errJSON, errHCL)
		}
		providers, _ := parseFile(providersFile, inJSON)
		backend, _ := parseFile("backend.hcl", inHCL)
		for form, body := range map[string]hcl.Body{string(inJSON): blocksOf(providers.Body, "provider NAME")[0].Body, string(inHCL): backend.Body} {
			if got, problems := attributesOf(body, "tags")["tags"].Expr.Value(&hcl.EvalContext{}); problems.HasErrors() || !got.RawEquals(want) {
				t.Fatalf("%q reads as %#v, %v, from %s", &text, got, problems, form)
			}
		}
	}
}
