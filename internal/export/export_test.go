package export

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/ui"
	"github.com/orchestrate/orchestrate/nodes"
)

func load(t testing.TB, source string) *graph.Env {
	t.Helper()
	path := filepath.Join(t.TempDir(), "env.cue")
	if err := os.WriteFile(path, []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	env, err := graph.Load(path, graph.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func render(t testing.TB, env *graph.Env, name string) []byte {
	t.Helper()
	format, err := Named(name)
	if err != nil {
		t.Fatal(err)
	}
	content, err := format.Render(New(env))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// randomEnv has clusters, hubs and long edges, and needs no evaluation.
func randomEnv(seed uint64, size int) *graph.Env {
	random := rand.New(rand.NewPCG(seed, 0))
	env := &graph.Env{Name: "random"}
	var clusters []string
	for i := range size {
		n := &graph.Node{Name: fmt.Sprint("n", i, strings.Repeat("-", random.IntN(12))), Kind: "terraform"}
		need := func(from string, field ...string) {
			if !slices.ContainsFunc(n.Needs, func(e graph.Edge) bool { return e.From == from }) {
				n.Needs = append(n.Needs, graph.Edge{From: from, Flows: []graph.Flow{{Field: field, Source: nodes.Path{"outputs", "cluster"}}}})
			}
		}
		if roll := random.IntN(12); roll == 0 {
			n.Kind, clusters = "kops", append(clusters, n.Name)
		} else if roll < 8 && len(clusters) > 0 {
			n.Kind = "helm"
			need(clusters[(len(clusters)-1)*random.IntN(2)], "cluster")
		}
		for range min(i, random.IntN(3)) {
			need(env.Nodes[i-1-random.IntN(min(i, 15))].Name, "vars", "input")
		}
		env.Nodes = append(env.Nodes, n)
	}
	return env
}

func TestNothingInAPictureIsHiddenOrInTheWrongCluster(t *testing.T) {
	for seed, size := range []int{0, 1, 2, 5, 5, 8, 8, 12, 12, 20, 20, 30, 70, 200} {
		g := New(randomEnv(uint64(seed), size))
		g.findClusters()
		l, err := layOut(g)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		var boxes []box
		for _, n := range g.nodes {
			boxes = append(boxes, l.cards[n])
			var within []*cluster
			for _, f := range l.frames {
				if f.overlaps(l.cards[n]) {
					within = append(within, f.cluster)
				}
			}
			if want := slices.DeleteFunc([]*cluster{n.cluster}, func(c *cluster) bool { return c == nil }); !slices.Equal(within, want) {
				t.Errorf("seed %d: %s is in %d frames, and not just its own", seed, n.name, len(within))
			}
		}
		for _, e := range g.edges {
			boxes = append(boxes, l.routes[e].label)
		}
		for i, b := range boxes {
			inside := b.width > 0 && b.left() >= 0 && b.top() >= 0 && b.left()+b.width <= l.width && b.top()+b.height <= l.height
			if !inside || slices.ContainsFunc(boxes[:i], b.overlaps) {
				t.Errorf("seed %d: %+v is outside the picture, or covers something", seed, b)
			}
		}
	}
}

func TestAWideFanIsPackedAndNamesItsHub(t *testing.T) {
	env := &graph.Env{Nodes: []*graph.Node{{Name: "hub", Kind: "terraform"}}}
	for i := range 499 {
		flows := []graph.Flow{{Field: nodes.Path{"dependsOn"}}}
		env.Nodes = append(env.Nodes, &graph.Node{Name: fmt.Sprint(i), Kind: "terraform", Needs: []graph.Edge{{From: "hub", Flows: flows}}})
	}
	l, err := layOut(New(env))
	if err != nil {
		t.Fatal(err)
	}
	if shape := l.width / l.height; shape < 1 || shape > 2 {
		t.Errorf("the picture is %v by %v", l.width, l.height)
	}
	if got := bytes.Count(render(t, env, "svg"), []byte(">from hub<")); got != 499 {
		t.Errorf("%d tags", got)
	}
}

func TestEveryFormatIsStable(t *testing.T) {
	for _, name := range []string{"dot", "mermaid", "json", "svg", "tree"} {
		if !bytes.Equal(render(t, randomEnv(7, 70), name), render(t, randomEnv(7, 70), name)) {
			t.Errorf("%s differs between runs", name)
		}
	}
}

func TestATreeShowsEachNodeOnceHoweverDeep(t *testing.T) {
	env := randomEnv(3, 400)
	text := string(render(t, env, "tree"))
	for _, n := range env.Nodes {
		if got := strings.Count(text, "─ "+n.Name+" ("); got != 1 {
			t.Errorf("%s appears %d times", n.Name, got)
		}
	}
	if !strings.Contains(text, "continued below") {
		t.Error("the graph was meant to be deeper than a screen")
	}
}

func TestAnyNameStaysText(t *testing.T) {
	names := []string{`"]; x --> y`, "</script><script>x()</script>", "end", "a\\", "`*b*` _c_ &amp; #35;", "bell\a\x1b[2J\n\u202e\uffff", "日本語"}
	source := `name: "<x>&"` + "\n"
	for i, name := range names {
		quoted, _ := json.Marshal(name)
		before, _ := json.Marshal(names[:i])
		source += fmt.Sprintf("nodes: %s: {kind: \"terraform\", source: \".\", dependsOn: %s, vars: %[1]s: %[1]s}\n", quoted, before)
	}
	env := load(t, source)

	var texts []string
	for decoder := xml.NewDecoder(bytes.NewReader(render(t, env, "svg"))); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		if text, ok := token.(xml.CharData); ok {
			texts = append(texts, string(text))
		}
	}
	var doc jsonGraph
	if err := json.Unmarshal(render(t, env, "json"), &doc); err != nil {
		t.Fatal(err)
	}
	for i, name := range names {
		if !slices.Contains(texts, ui.Line(name)) || doc.Nodes[i].Name != name {
			t.Errorf("%q did not survive SVG or JSON", name)
		}
	}
	if got := bytes.Count(render(t, env, "html"), []byte("<script")); got != 2 {
		t.Errorf("the page has %d scripts", got)
	}
	for _, format := range []string{"dot", "mermaid", "tree", "svg", "html"} {
		if bytes.ContainsAny(render(t, env, format), "\a\x1b\u202e") {
			t.Errorf("%s holds a control character", format)
		}
	}
	want := `"#34;#93;#59; x #45;#45;#62; y<br>#96;#42;b#42;#96; #95;c#95; #38;amp#59; #35;35#59;<br>my_db-1.x<br>#36;#8288;#36;#8288;direction#32;LR"`
	if got := mermaidLabel(names[0], names[4], "my_db-1.x", "$$direction LR"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNodesAreGroupedByTheirCluster(t *testing.T) {
	g := New(load(t, `
name: "x"
nodes: {
	eks: {kind: "terraform", source: "."}
	k8s: {kind: "kops", name: "a.k8s.local", stateStore: "s3://b", zones: ["us-east-1a"]}
	kudo: {kind: "kudo-controller", cluster: k8s.outputs.cluster}
	zk: {kind: "kudo", cluster: kudo.outputs.cluster, operator: path: "."}
	east: {kind: "kudo-controller", cluster: eks.outputs.east}
	west: {kind: "kudo-controller", cluster: eks.outputs.west}
	parts: {kind: "kudo-controller", cluster: {host: eks.outputs.host, token: eks.outputs.token}}
	lab1: {kind: "kudo-controller", cluster: context: "lab"}
	lab2: {kind: "kudo", cluster: context: "lab", operator: path: "."}
	direct: {kind: "kudo-controller", cluster: {host: "https://me:word@api.test:6443/x", token: "t"}}
	here: {kind: "kudo-controller", cluster: current: true}
}`))
	g.findClusters()
	got := map[string]string{}
	for _, c := range g.clusters {
		for _, n := range c.members {
			got[c.name] = strings.TrimSpace(got[c.name] + " " + n.name)
		}
	}
	want := map[string]string{
		"k8s": "k8s kudo zk", "eks.east": "east", "eks.west": "west", "eks": "parts",
		"lab": "lab1 lab2", "api.test:6443": "direct", "current context": "here",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNoFormatHoldsASecretOrACredential(t *testing.T) {
	t.Setenv("EXPORT_TEST_SECRET", "HIDDEN")
	env := load(t, `
name: "x"
secrets: word: env: "EXPORT_TEST_SECRET"
nodes: {
	db: {
		kind: "terraform", source: "git::https://HIDDEN@example.test/db"
		env: ANYTHING: "HIDDEN"
		backendConfig: anything: "HIDDEN"
		vars: {a: "is \(secrets.word.value)", admin_password: "HIDDEN", apiKey: "HIDDEN", b: ["host=x password=HIDDEN"], size: "VISIBLE"}
	}
	kudo: {kind: "kudo-controller", cluster: {host: "https://me:HIDDEN@api.test", token: "HIDDEN", caCertificate: "HIDDEN"}}
	app: {
		kind: "kubernetes"
		cluster: {host: "api.test", exec: {command: "login", args: ["HIDDEN"]}}
		objects: [{apiVersion: "v1", kind: "Secret", metadata: name: "s", stringData: x: "HIDDEN"}]
	}
}`)
	for _, format := range Names() {
		if bytes.Contains(render(t, env, format), []byte("HIDDEN")) {
			t.Errorf("%s holds a secret", format)
		}
	}
	if page := render(t, env, "html"); !bytes.Contains(page, []byte("VISIBLE")) || !bytes.Contains(page, []byte("admin_password")) {
		t.Error("the page must show ordinary values, and the names of all fields")
	}
}

func BenchmarkRender(b *testing.B) {
	for _, c := range []struct {
		format string
		size   int
	}{{"json", 1000}, {"json", 10000}, {"svg", 500}} {
		env := randomEnv(1, c.size)
		b.Run(fmt.Sprint(c.format, c.size), func(b *testing.B) {
			for b.Loop() {
				render(b, env, c.format)
			}
		})
	}
}

func TestAShortenedLabelKeepsItsField(t *testing.T) {
	line := fit(fitFlow("objects.Service.ingress-nginx-controller.status.loadBalancer.ingress.0.hostname → DATABASE_HOST"))
	if !strings.HasPrefix(line, "objects.") || !strings.HasSuffix(line, "… → DATABASE_HOST") {
		t.Errorf("got %q", line)
	}
}
