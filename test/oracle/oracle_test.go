// Package oracle_test takes the same charts and manifests through install, edits and
// removal with Helm 3, Helm 4 or kubectl in one namespace, and with orchestrate in another.
//
// It leaves out the edits in which those tools are known to err: a key that leaves
// stringData, which they leave behind, and one of two variables with the same name, of
// which they remove both. Scripts in test/platform have those.
package oracle_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

var seeds = flag.Uint64("seeds", 2, "histories for each tool; in every other one, the tool installs what orchestrate then adopts")

const editions = 4

const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.oracle.example.com},
spec: {group: oracle.example.com, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true,
schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

const template = `{{- range .Values.objects }}
---
{{ toYaml . }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: typed}
data:
  always: there
{{- range $key, $value := .Values.typed }}
{{- if not (kindIs "invalid" $value) }}
  {{ $key }}: {{ printf "%s %v" (kindOf $value) $value | quote }}
{{- end }}
{{- end }}
`

func TestMain(m *testing.M) { harness.Main(m) }

// A history is one seed's way through the editions.
type history struct {
	*testing.T
	dir, tool, helm string
	env             []string
}

func TestTheNativeToolsGiveTheSameObjects(t *testing.T) {
	cluster := harness.StartCluster(t, sandbox.Options{})
	env := append(harness.Environ(t, tools.Kubectl), "KUBECONFIG="+cluster.Kubeconfig())
	setup := history{T: t, dir: t.TempDir(), env: env}
	setup.write("crd.yaml", widgets)
	setup.kubectl("create", "-f", "crd.yaml")
	setup.kubectl("wait", "--for=condition=Established", "-f", "crd.yaml")
	helms := map[string]string{"helm3": harness.Tools(t, tools.Helm3).Path("helm"), "helm4": harness.Tools(t, tools.Helm).Path("helm")}
	for _, tool := range []string{"helm3", "helm4", "kubectl"} {
		for seed := range *seeds {
			t.Run(fmt.Sprint(tool, "-", seed), func(t *testing.T) {
				t.Parallel()
				history{t, t.TempDir(), tool, helms[tool], env}.follow(seed)
			})
		}
	}
}

func (h history) follow(seed uint64) {
	theirs, ours := fmt.Sprint(h.tool, "-", seed), fmt.Sprint("ours-", h.tool, "-", seed)
	h.kubectl("create", "namespace", theirs)
	h.kubectl("create", "namespace", ours)
	node := `kind: "kubernetes", files: ["all.json"]`
	if h.helm != "" {
		node = `kind: "helm", chart: "./chart", valuesFiles: ["objects.json", "0.yaml", "1.yaml", "2.yaml"]`
	}
	h.write("env.cue", fmt.Sprintf(`name: %q, nodes: app: {%s, cluster: current: true, namespace: %[1]q, onDelete: "destroy"}`, ours, node))
	h.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	h.write("chart/templates/all.yaml", template)
	a := newAuthor(seed, h.tool != "helm4")
	for edition := range editions {
		objects := a.edition()
		h.write("objects.json", data.Text(fields{"objects": objects}))
		h.write("all.json", data.Text(fields{"apiVersion": "v1", "kind": "List", "items": objects}))
		for i, text := range a.layers(h.tool == "helm4") {
			h.write(fmt.Sprint(i, ".yaml"), text)
		}
		h.applyNatively(theirs)
		adopting := edition == 0 && seed%2 == 1
		if adopting {
			h.applyNatively(ours)
		}
		before, plan := h.objects(ours), h.run("orchestrate", "plan", "--json")
		h.run("orchestrate", "up", "--yes")
		after := h.objects(ours)
		if diff := cmp.Diff(h.objects(theirs), after); diff != "" || len(after) < len(objects) {
			h.Fatalf("edition %d, with %s (-) and with orchestrate (+):\n%s\nThe plan was %s", edition, h.tool, diff, plan)
		}
		h.requirePlanned(plan, ours, before, after)
		h.run("orchestrate", "plan", "--detailed-exitcode")
		if adopting && h.helm != "" && strings.Contains(h.run(h.helm, "history", "app", "-n", ours), "superseded") {
			h.Error("the adoption made a revision")
		}
	}
	if h.helm != "" {
		h.run(h.helm, "uninstall", "app", "-n", theirs)
	} else {
		h.kubectl("delete", "-n", theirs, "-f", "all.json")
	}
	h.run("orchestrate", "down", "--yes")
	if left, want := h.objects(ours), h.objects(theirs); len(left)+len(want) > 0 {
		h.Errorf("orchestrate left %v, and %s %v", left, h.tool, want)
	}
}

func (h history) applyNatively(namespace string) {
	if h.helm != "" {
		h.run(h.helm, "upgrade", "--install", "app", "chart", "-n", namespace, "-f", "objects.json", "-f", "0.yaml", "-f", "1.yaml", "-f", "2.yaml")
		return
	}
	h.kubectl("apply", "-n", namespace, "-f", "all.json", "--prune", "--all", "--prune-allowlist", "core/v1/ConfigMap")
}

var bookkeeping = regexp.MustCompile(`^(orchestrate/|meta.helm.sh/release-namespace|deployment.kubernetes.io/|kubectl.kubernetes.io/)`)

// objects returns a namespace's, by kind and name, without what depends on who wrote them, where and when.
func (h history) objects(namespace string) map[string]fields {
	var list struct{ Items []fields }
	text := h.kubectl("get", "configmap,secret,service,deployment,statefulset,widget", "-n", namespace, "-o", "json", "-l", "owner!=helm")
	if err := data.Unmarshal([]byte(text), &list); err != nil {
		h.Fatal(err)
	}
	all := map[string]fields{}
	for _, object := range list.Items {
		metadata := object["metadata"].(fields)
		kept := fields{}
		for _, group := range []string{"labels", "annotations"} {
			marks, _ := metadata[group].(fields)
			for key, value := range marks {
				if !bookkeeping.MatchString(key) {
					kept = data.With(kept, nodes.Path{group, key}, value)
				}
			}
		}
		delete(object, "status")
		if object["metadata"] = kept; metadata["name"] != "kube-root-ca.crt" {
			all[fmt.Sprint(object["kind"], " ", metadata["name"])] = object
		}
	}
	return all
}

// requirePlanned fails for an object or a field that changed, and that the plan did not list.
func (h history) requirePlanned(text, namespace string, before, after map[string]fields) {
	var plan struct {
		Nodes []struct{ Changes []nodes.Change }
	}
	if err := json.Unmarshal([]byte(text), &plan); err != nil {
		h.Fatal(err)
	}
	planned := map[string]nodes.Change{}
	for _, change := range plan.Nodes[0].Changes {
		planned[strings.Replace(change.Path, namespace+"/", "", 1)] = change
	}
	for name := range before {
		if after[name] == nil && planned[name].Op != nodes.Remove {
			h.Errorf("%s was deleted, and the plan was %s", name, text)
		}
	}
	for name, object := range after {
		if before[name] == nil {
			if planned[name].Op != nodes.Add {
				h.Errorf("%s was created, and the plan was %s", name, text)
			}
			continue
		}
		for _, change := range data.Diff(nodes.Values{Data: byName(before[name]).(fields)}, nodes.Values{Data: byName(object).(fields)}) {
			listed := func(field nodes.Change) bool {
				return field.Path == change.Path && (field.Secret || data.Text(byName(field.To)) == data.Text(change.To)) ||
					strings.HasPrefix(change.Path, field.Path+".") || strings.HasPrefix(field.Path, change.Path+".")
			}
			if !slices.ContainsFunc(planned[name].Fields, listed) {
				h.Errorf("%s of %s became %v, and the plan was %s", change.Path, name, change.To, data.Text(planned[name]))
			}
		}
	}
}

// byName turns each list whose elements have distinct names into a struct, as a plan does.
func byName(value any) any {
	named := fields{}
	switch value := value.(type) {
	case fields:
		for key, field := range value {
			named[key] = byName(field)
		}
		return named
	case []any:
		for _, element := range value {
			if inner, ok := element.(fields); ok && inner["name"] != nil {
				named[inner["name"].(string)] = byName(inner)
			}
		}
		if len(named) == len(value) {
			return named
		}
	}
	return value
}

func (h history) write(name, text string) {
	name = filepath.Join(h.dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		h.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		h.Fatal(err)
	}
}

func (h history) kubectl(args ...string) string {
	h.Helper()
	return h.run(harness.Tools(h, tools.Kubectl).Path("kubectl"), args...)
}

func (h history) run(program string, args ...string) string {
	h.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(h.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = h.dir, h.env, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		h.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}
