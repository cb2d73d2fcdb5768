package kudocontroller

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// shape keeps what decides which fields the API server stores, and of what type.
func shape(schema fields) fields {
	kept := fields{}
	for key, value := range schema {
		switch key {
		case "type", "format":
			kept[key] = value
		case "items", "additionalProperties":
			kept[key] = shape(value.(fields))
		case "properties":
			properties := fields{}
			for name, property := range value.(fields) {
				properties[name] = shape(property.(fields))
			}
			kept[key] = properties
		}
	}
	return kept
}

func TestDefinitionsMatchThoseThatKUDOPublishes(t *testing.T) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/kudobuilder/kudo").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range kudoTypes() {
		text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "config", "crds", "kudo.dev_"+plural(kind.Name())+".yaml"))
		if err != nil {
			t.Fatal(err)
		}
		var published struct{ Spec fields }
		if err := yaml.Unmarshal(text, &published); err != nil {
			t.Fatal(err)
		}
		schema := published.Spec["versions"].([]any)[0].(fields)["schema"].(fields)
		schema["openAPIV3Schema"] = shape(schema["openAPIV3Schema"].(fields))
		if diff := cmp.Diff(published.Spec, definition(kind)); diff != "" {
			t.Errorf("%s (-published +ours):\n%s", kind.Name(), diff)
		}
	}
}
