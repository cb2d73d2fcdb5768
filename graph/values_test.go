package graph_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// only knows the outputs of node a.
func only(outputs nodes.Values) graph.Known {
	return graph.Known{Outputs: func(node string) (nodes.Values, bool) { return outputs, node == "a" }}
}

func TestValuesTravelExactly(t *testing.T) {
	env := load(t, prelude+`nodes: b: vars: {
	copied: nodes.a.outputs.v
	evaluated: [for x in [nodes.a.outputs.v] if nodes.a.outputs.on {x}][0]
}`)
	for _, value := range []any{
		json.Number("123456789012345678901234567890123456789012345678901234567890"),
		json.Number("-123456789012345678901234567890123456789012345678901234567891"),
		json.Number("-0.1000000000000000000000000000000000000000000001"), json.Number("1e400"), json.Number("1.50"),
		nil, false, "", `\(nodes.c.outputs.uri) "q" 'r' #"x"# _|_ ${y} \n`, "tab\t\r\n\x00\x1b\u2028\ufeff<é>e\u0301🙂", `"""`,
		[]any{}, map[string]any{}, []any{nil, []any{json.Number("1")}},
		map[string]any{"": nil, "_hidden": true, "#def": "x", "a.b": "y", "e\u0301": "nfd", "é": "nfc", "0": "zero",
			"Ω1": "ours"},
	} {
		got := inputs(t, env, "b", only(nodes.Values{Data: map[string]any{"v": value, "on": true}}))
		for _, name := range []string{"copied", "evaluated"} {
			if have, ok := got.Get("vars", name); !ok || !data.Equal(have, value) {
				t.Errorf("%s: got %s, want %s", name, at(got, "vars", name), data.Text(value))
			}
		}
	}
}

func TestLiteralsAreExact(t *testing.T) {
	env := load(t, prelude+`nodes: b: vars: {big: 18446744073709551617, si: 2Gi, f: 0.10, none: null, "a b": "<&>"}`)
	equal(t, "vars", at(inputs(t, env, "b", graph.Known{}), "vars"),
		`{"a b":"<&>","big":18446744073709551617,"f":0.10,"none":null,"si":2147483648}`)
}

func TestPartlyUnknownOutputs(t *testing.T) {
	env := load(t, prelude+`nodes: a: outputs: {hosts: [...string], url: "http://\(outputs.uri)", first: hosts[0], second: hosts[1]}
nodes: b: vars: {
	all:    nodes.a.outputs.tags
	hosts:  nodes.a.outputs.hosts
	known:  *nodes.a.outputs.tags.t | "fallback"
	later:  *nodes.a.outputs.tags.id | "fallback"
	url:    nodes.a.outputs.url
	first:  nodes.a.outputs.first
	second: nodes.a.outputs.second
	if nodes.a.outputs.tags.id == _|_ {none: true}
}`)
	known := only(nodes.Values{
		Data:    parse(`{"uri": "u", "tags": {"t": "x"}, "hosts": ["h", null]}`),
		Unknown: []nodes.Path{{"tags", "id"}, {"hosts", "1"}},
	})
	got := inputs(t, env, "b", known)
	equal(t, "data", at(got, "vars"), `{"all":{"t":"x"},"first":"h","hosts":["h",null],"known":"x","url":"http://u"}`)
	equal(t, "unknown", paths(got.Unknown), "vars.all.id vars.hosts.1 vars.later vars.none vars.second")

	result, err := env.Result("a", known)
	equal(t, "derived", at(result.Derived)+paths(result.Derived.Unknown)+text(err),
		`{"first":"h","url":"http://u"}second`)
}

func TestResultHasChecksAndOnlyDerivedOutputs(t *testing.T) {
	env := load(t, prelude+`nodes: a: {
	outputs: {replicas: >=3, optional?: string, port: *80 | int, tls: *false | bool, url: "http://\(outputs.uri)"}
	checks: [{http: url: outputs.url}, {tcp: address: nodes.c.outputs.uri}]
}
nodes: b: outputs: {for k, v in nodes.b.outputs.tags {"tag-\(k)": v}}`)
	known := graph.Known{Outputs: unitOutputs}
	result, err := env.Result("a", known)
	equal(t, "derived", at(result.Derived)+text(err), `{"port":80,"url":"http://a:2181"}`)
	equal(t, "checks", at(result.Checks, "checks"), `[{"http":{"url":"http://a:2181"}},{"tcp":{"address":"c:2181"}}]`)
	equal(t, "needs", strings.Join(needs(env.Node("a")), " "), "c")
	equal(t, "inputs", at(inputs(t, env, "a", known)), `{"source":"./unit"}`)

	result, err = env.Result("a", graph.Known{})
	equal(t, "unknown", paths(result.Derived.Unknown)+", "+paths(result.Checks.Unknown)+text(err),
		"port tls url, checks.0.http.url checks.1.tcp.address")

	result, err = env.Result("b", known)
	equal(t, "generated", at(result.Derived)+text(err), `{"tag-t":"tag-b"}`)

	result, err = env.Result("c", graph.Known{Outputs: func(string) (nodes.Values,
		bool) {
		panic("asked for nothing")
	}})
	if err != nil || result.Derived.Data != nil || result.Checks.Data != nil {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestMarksFollowValues(t *testing.T) {
	env := load(t, `import ("encoding/base64", "encoding/json")
`+prelude+`secrets: token: env: "TOKEN"
_alias: secrets.token
nodes: a: outputs: dsn: "pg://u:\(outputs.password)@h"
nodes: b: vars: {
	plain:   nodes.a.outputs.conn.host
	conn:    nodes.a.outputs.conn
	dsn:     nodes.a.outputs.dsn
	encoded: base64.Encode(null, json.Marshal({p: nodes.a.outputs.password}))
	length:  len(secrets.token.value)
	alias:   _alias.value
	from:    secrets.token.env
	keys: {(nodes.a.outputs.password): 1}
	list: ["a", nodes.a.outputs.password]
	if secrets.token.value =~ "^t" {hint: true}
}`)
	known := only(nodes.Values{
		Data:     parse(`{"password": "hunter2", "conn": {"host": "h", "key": "k3y", "file": "/tmp/x"}}`),
		Secret:   []nodes.Path{{"password"}, {"conn", "key"}},
		Volatile: []nodes.Path{{"conn", "file"}},
	})
	const secret = "vars.alias vars.conn.key vars.dsn vars.encoded vars.hint vars.keys vars.length vars.list.1"
	got := inputs(t, env, "b", known)
	equal(t, "unknown without the secret", paths(got.Unknown), "vars.alias vars.hint vars.length")
	equal(t, "secret while unknown", paths(got.Secret), secret)

	known.Secrets = map[string]string{"token": "t0ken"}
	got = inputs(t, env, "b", known)
	equal(t, "secret", paths(got.Secret), secret)
	equal(t, "volatile", paths(got.Volatile), "vars.conn.file")
	equal(t, "values", at(got, "vars", "alias")+at(got, "vars", "length")+at(got, "vars", "from"), `"t0ken"5"TOKEN"`)
	result, err := env.Result("a", known)
	equal(t, "derived", paths(result.Derived.Secret)+text(err), "dsn")
}

func TestErrorsHoldNoSecret(t *testing.T) {
	known := only(nodes.Values{
		Data:   parse(`{"password": "hunter2", "vault": {"hunter2": 1}, "conn": {"key": "hunter2"}}`),
		Secret: []nodes.Path{{"password"}, {"vault"}, {"conn", "key"}},
	})
	known.Secrets = map[string]string{"token": "hunter2"}
	for _, body := range []string{
		`nodes: b: vars: X: "pg://\(nodes.a.outputs.password)" & =~"^http"`,
		`nodes: b: vars: X: strings.ToUpper(secrets.token.value) & "x"`,
		`nodes: b: vars: X: {a: 1}[nodes.a.outputs.password]`,
		`nodes: b: vars: X: nodes.a.outputs.conn & [...]`,
		`nodes: b: vars: X: nodes.a.outputs.vault.hunter3`,
		`nodes: b: vars: X: close({}) & {(secrets.token.value): 1}`,
		`nodes: b: vars: X: error("bad: \(secrets.token.value)")`,
		`nodes: b: checks: [{tcp: {address: "x", nodes.a.outputs.vault}}]`,
		`nodes: a: outputs: password: strings.MinRunes(20)`,
	} {
		t.Run(body, func(t *testing.T) {
			env := load(t, "import \"strings\"\n_used: strings.ToUpper(\"\")\nsecrets: token: env: \"T\"\n"+prelude+body)
			_, inputsErr := env.Inputs("b", known)
			_, checksErr := env.Result("b", known)
			_, outputsErr := env.Result("a", known)
			message := text(inputsErr) + text(checksErr) + text(outputsErr)
			if !strings.HasPrefix(message, "env.cue:7:") || strings.Contains(strings.ToLower(message), "hunter2") {
				t.Errorf("got %q", message)
			}
		})
	}
}

func TestNodesAndFlows(t *testing.T) {
	env := load(t, prelude+`groups: roll: {limit: 2, order: ["zk-us"]}
state: {url: "s3://b/p", encryption: passphrase: env: "KEY"}
secrets: token: file: "token.txt"
nodes: a: {
	vars: {x: nodes.c.outputs.tags.t, y: ["\(nodes.c.outputs.uri)"], z: nodes.c.source}
	dependsOn: ["c", "zk-eu"]
	timeout: "90s", soak: "1m", protect: true, onDelete: "keep", movedFrom: "old"
}
nodes: [!="b"]: group: "roll"`)
	var names, flows []string
	for _, n := range env.Nodes {
		names = append(names, n.Name)
	}
	a := env.Node("a")
	for _, edge := range a.Needs {
		for _, flow := range edge.Flows {
			flows = append(flows, fmt.Sprintf("%s %s<%s:%s", flow.Pos, flow.Field, edge.From, flow.Source))
		}
	}
	equal(t, "order", strings.Join(names, " "), "b c zk-eu a zk-us")
	equal(t, "flows", strings.Join(flows, "\n"), `env.cue:8:12 vars.x<c:outputs.tags.t
env.cue:8:43 vars.y.0<c:outputs.uri
env.cue:8:70 vars.z<c:source
env.cue:9:14 dependsOn<c:
env.cue:9:19 dependsOn<zk-eu:`)
	equal(t, "wanted", paths(env.Node("c").Wanted), "tags.t uri")
	equal(t, "fields", fmt.Sprintln(a.Kind, a.Pos, a.Timeout, a.Soak, a.Protect, a.OnDelete, a.MovedFrom, a.Group),
		"terraform env.cue:3:9 1m30s 1m0s true keep old roll\n")
	equal(t, "default timeout", env.Node("b").Timeout.String(), time.Hour.String())
	equal(t, "group", fmt.Sprint(env.Groups), "map[roll:{2 [zk-us c zk-eu a]}]")
	equal(t, "settings", fmt.Sprintln(env.Name, env.State.URL, *env.State.Encryption.Passphrase, env.Secrets),
		"case s3://b/p {KEY  env.cue:5:38 <nil> <nil> <nil> <nil>} map[token:{ token.txt env.cue:6:10 <nil> <nil> <nil> <nil>}]\n")
	for path, want := range map[string]string{"vars.y": "8:36", "vars.y.0": "8:40", "vars.nope": "8:2",
		"source": "2:43", "workspace": "3:9"} {
		equal(t, path, env.Position("a", strings.Split(path, ".")).String(), "env.cue:"+want)
	}
}

func TestEnvIsSafeForConcurrentUse(t *testing.T) {
	env := load(t, largeEnv("stacks", 12))
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			known := graph.Known{Outputs: unitOutputs}
			for i := range 6 {
				want := fmt.Sprintf(`"pg://db%d:2181/r%d"`, i, i)
				got, err := env.Inputs(fmt.Sprint("app", i), known)
				equal(t, "url", at(got, "vars", "url")+text(err), want)
				got.Data["vars"] = nil // What one caller is given is its own.
				equal(t, "confirmed", text(env.Confirm(fmt.Sprint("app", i), known)), "")
				result, err := env.Result(fmt.Sprint("db", i), known)
				equal(t, "derived", at(result.Derived, "url")+text(err), want)
			}
		})
	}
	workers.Wait()
}

// Above 50 nodes, the checks share one CUE value.
func TestManyNodesAreConfirmedAtOnce(t *testing.T) {
	env := load(t, largeEnv("layered", 60))
	var workers sync.WaitGroup
	for _, n := range env.Nodes {
		workers.Go(func() { equal(t, n.Name, text(env.Confirm(n.Name, graph.Known{Outputs: unitOutputs})), "") })
	}
	workers.Wait()
}

func TestPanicBecomesError(t *testing.T) {
	env := load(t, prelude+`nodes: b: vars: X: "\(nodes.a.outputs.uri)"`)
	_, err := env.Inputs("b", graph.Known{Outputs: func(string) (nodes.Values, bool) { panic("hunter2") }})
	equal(t, "error", text(err), "b: evaluating the CUE failed unexpectedly; please report this, with the file")
	equal(t, "afterwards", at(inputs(t, env, "b", graph.Known{Outputs: unitOutputs}), "vars", "X"), `"a:2181"`)
}
