package kudopkg

import (
	"encoding/json"
	"strings"
	"testing"

	kudoapi "github.com/kudobuilder/kudo/pkg/apis/kudo/v1beta1"
)

func withTemplate(text string) *Package {
	pkg := &Package{Spec: kudoapi.OperatorVersionSpec{
		Templates:  map[string]string{"a.yaml": text, "unused.yaml": "apiVersion: apps/v1beta1\nkind: Deployment\n"},
		Tasks:      []kudoapi.Task{{Kind: "Apply"}},
		Parameters: []kudoapi.Parameter{{Name: "ON", Default: new("true")}},
	}}
	pkg.Spec.Tasks[0].Spec.Resources = []string{"a.yaml"}
	return pkg
}

func serving(served bool) func(string, string) (bool, error) {
	return func(string, string) (bool, error) { return served, nil }
}

const budget = "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nspec:\n"

func TestRetiredVersionsAreTranslatedWhereMeaningIsKept(t *testing.T) {
	for _, text := range []string{
		budget + "  selector:\n    matchLabels:\n      app: {{ .Name }}\n",
		budget + "  selector:\n    matchExpressions:\n    - key: app\n",
		budget + "  selector: {matchLabels: {app: a}}\n",
		budget + "  minAvailable: 1\n",
		"kind: Role\napiVersion: \"rbac.authorization.k8s.io/v1beta1\" # old\n---\nkind: CronJob\napiVersion: batch/v1beta1\n",
	} {
		pkg := withTemplate(text)
		got, notes, err := pkg.Translate(Target{Serves: serving(false)})
		must(t, err)
		if got.Spec.Templates["a.yaml"] != strings.ReplaceAll(text, "beta1", "") || len(notes) != strings.Count(text, "beta1") {
			t.Errorf("%q became %q, with notes %q", text, got.Spec.Templates["a.yaml"], notes)
		}
		old, notes, err := pkg.Translate(Target{Serves: serving(true)})
		if err != nil || len(notes) > 0 || old.Spec.Templates["a.yaml"] != text {
			t.Errorf("%q was changed for a cluster that serves it: %v", text, err)
		}
	}
}

func TestEmbeddedDocumentsAreLeftAlone(t *testing.T) {
	const text = "apiVersion: v1\nkind: ConfigMap\ndata:\n  file: |\n    ---\n    apiVersion: batch/v1beta1\n    kind: CronJob\n"
	got, _, err := withTemplate(text).Translate(Target{Serves: serving(false)})
	if err != nil || got.Spec.Templates["a.yaml"] != text {
		t.Errorf("got %q, %v", got.Spec.Templates["a.yaml"], err)
	}
}

func TestAChangeOfMeaningIsRefused(t *testing.T) {
	const optional = "{{ if eq .Params.ON \"true\" }}\napiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition\n{{ end }}"
	for _, text := range []string{
		budget + "  selector: {}\n",
		budget + "  selector:\n    matchLabels:\n  minAvailable: 1\n",
		budget + "  selector:\n    matchLabels: {{ toJson .Params.ON }}\n",
		"apiVersion: extensions/v1beta1\nkind: Ingress\n",
		optional,
	} {
		_, _, err := withTemplate(text).Translate(Target{Serves: serving(false), Parameters: map[string]string{}})
		wantError(t, err, "templates/a.yaml has a")
	}
	_, _, err := withTemplate(optional).Translate(Target{Serves: serving(false), Parameters: map[string]string{"ON": "false"}})
	must(t, err)
}

func TestValuesAreEncodedAsKubectlKudoDoes(t *testing.T) {
	for want, value := range map[string]any{
		"007":                      "007",
		"12345678901234567890":     json.Number("12345678901234567890"),
		"0.50":                     json.Number("0.50"),
		"true":                     true,
		"[]\n":                     []any{},
		"- \"1\"\n- 10000000\n":    []any{"1", json.Number("10000000")},
		"a: \"yes\"\nb:\n- null\n": map[string]any{"b": []any{nil}, "a": "yes"},
	} {
		if got, err := Encode(value); got != want || err != nil {
			t.Errorf("%v gives %q, %v; want %q", value, got, err, want)
		}
	}
}
