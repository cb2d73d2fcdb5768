package migrate_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/orchestrate/orchestrate/test/harness"
	"github.com/orchestrate/orchestrate/test/tools"
)

var seed = flag.Uint64("seed", 1, "the seed of the expressions that are drawn")

// A grammar draws HCL expressions. In a rule, <S>, <N>, <B>, <L> and <M> stand for a string,
// a number, a bool, a list of strings that is not empty, and a map of strings.
type grammar struct {
	random *rand.Rand
	// variables has another value for each environment variable that has been used.
	variables map[string]string
}

// translatedRules have a form in CUE, and so may be given outputs.
func translatedRules() map[string][]string {
	return map[string][]string{
		"S": {
			`"a-${<S>}-${<N>}-${<B>}"`, `upper(<S>)`, `lower(<S>)`, `trimspace(<S>)`, `chomp(<S>)`, `trim(<S>, "ab")`, `trimprefix(<S>, "a")`,
			`trimsuffix(<S>, "c")`, `replace(<S>, "a", <S>)`, `join(<S>, <L>)`, `element(<L>, 3)`, `(<L>)[0]`, `(<B> ? <S> : <S>)`,
			`(<B> ? <N> : "x")`, `jsonencode(<M>)`, `jsonencode({z = <L>, a = <N>, b = <B>})`, `base64encode(<S>)`, `md5(<S>)`, `sha1(<S>)`,
			`sha256(<S>)`, `base64decode(base64encode(<S>))`, `tostring(<N>)`, `format("%s/%d%%", <S>, <N>)`, `coalesce("", <S>, "x")`,
			`lookup(<M>, "tags", <S>)`, `try((<M>).nothing, <S>)`, `"%{ for s in <L> }[${s}]%{ endfor }"`, `"%{ if <B> }y%{ else }${<S>}%{ endif }"`,
			`jsondecode(jsonencode({k = <S>})).k`, `one([<S>])`, `"x${<N> * 1.5}-${<N> + 0.5 + 0.5}"`, `tostring(<N> * 0.5)`,
		},
		"N": {`(<N> + <N>)`, `(<N> - <N>)`, `(<N> * 2)`, `(-(<N> + 1000000))`, `length(<L>)`, `length(<M>)`, `tonumber(tostring(<N>))`, `(<B> ? <N> : <N>)`},
		"B": {
			`(<S> == <S>)`, `(<S> != null)`, `(<N> < <N>)`, `(<N> == "3")`, `(!<B>)`, `(<B> && <B>)`, `(<B> || <B>)`, `contains(<L>, <S>)`,
			`startswith(<S>, "a")`, `endswith(<S>, "c")`, `strcontains(<S>, "b")`, `can((<M>).tags)`, `tobool(tostring(<B>))`,
		},
		"L": {
			`[<S>, <S>]`, `concat(<L>, <L>)`, `split("a", <S>)`, `sort(<L>)`, `reverse(<L>)`, `distinct(<L>)`, `flatten([<L>, [<L>]])`,
			`keys(<M>)`, `values(<M>)`, `slice(<L>, 0, 1)`, `compact(concat(<L>, ["", "z"]))`, `[for s in <L> : "${s}${<S>}"]`,
			`[for i, s in <L> : "${i}=${s}" if i < 2]`, `[for s in <L> : {s = s, list = s}][*].list`, `tolist(toset(<L>))`,
			`[for k, v in <M> : "${k}=${v}"]`, `[for k, v in toset(<L>) : "${k}=${v}"]`,
		},
		"M": {
			`{tags = <S>, nodes = <S>, "a b" = <S>}`, `{settings = <S>, _x = <S>, "#y" = <S>}`, `merge(<M>, <M>)`, `merge(<M>, null, {strings = <S>})`,
			`{for k, v in <M> : "k${k}" => upper(v)}`, `tomap(<M>)`, `{z = <S>, ("k${<S>}") = <S>}`, `{for s in ["q", "p"] : "${s}${<S>}" => s}`,
		},
	}
}

// settledRules have none, so they fix the tags that they are given.
func settledRules() map[string][]string {
	return map[string][]string{
		"S": {
			`title(<S>)`, `substr(<S>, 0, 2)`, `replace(<S>, "/[ab]+/", "-")`, `format("%q %5s", <S>, <S>)`, `indent(2, <S>)`, `yamlencode(<M>)`,
			`urlencode(<S>)`, `basename(<S>)`, `cidrsubnet("10.0.0.0/16", 8, length(<L>))`, `cidrhost("10.0.0.0/24", 5)`, `base64sha256(<S>)`,
		},
		"N": {`(<N> % 4)`, `floor(<N> / 2)`, `max(<N>, <N>)`, `sum([<N>, 1])`, `index(concat(<L>, ["q"]), "q")`, `abs(<N>)`},
		"B": {`alltrue([<B>, <B>])`, `anytrue([<B>, <B>])`, `can(regex("^a", <S>))`},
		"L": {`formatlist("%s!", <L>)`, `tolist(setunion(<L>, <L>))`, `coalescelist([], <L>)`, `keys(transpose({a = <L>}))`},
		"M": {`zipmap(["p", "q"], [<S>, <S>])`, `yamldecode(yamlencode(<M>))`, `{("k${<S>}") = <S>}`},
	}
}

var hole = regexp.MustCompile(`<[SNBLM]>`)

func (g *grammar) pick(options ...string) string { return options[g.random.IntN(len(options))] }

func (g *grammar) draw(kind string, depth int, outputs bool) string {
	if depth == 0 || g.random.IntN(5) == 0 {
		return g.leaf(kind, outputs)
	}
	rules := translatedRules()[kind]
	if g.random.IntN(6) == 0 {
		rules, outputs = settledRules()[kind], false
	}
	return hole.ReplaceAllStringFunc(g.pick(rules...), func(hole string) string { return g.draw(hole[1:2], depth-1, outputs) })
}

func (g *grammar) leaf(kind string, outputs bool) string {
	switch source := g.random.IntN(3); {
	case source == 0 && outputs:
		return "dependency.up.outputs." + map[string]string{"S": "text", "N": "number", "B": "flag", "L": "list", "M": "map"}[kind]
	case source == 1:
		name := fmt.Sprint("STAGE_", len(g.variables))
		g.variables[name] = map[string]string{"S": "b a", "N": "12", "B": "false", "L": "x,a", "M": `{"tags":"t"}`}[kind]
		return fmt.Sprintf(map[string]string{
			"S": `get_env(%q, "abc")`, "N": `(get_env(%q, "3") + 0)`, "B": `(!get_env(%q, "true"))`,
			"L": `split(",", get_env(%q, "b,a,b"))`, "M": `jsondecode(get_env(%q, "{\"k\":\"v\"}"))`,
		}[kind], name)
	}
	return g.pick(map[string][]string{
		"S": {`"abc"`, `""`, `" a\"b\\(c) "`, `"x\n\ty\n"`, `"$${a}<&>"`, `"\"\"\"\n#"`}, "N": {"0", "3", "7"}, "B": {"true", "false"},
		"L": {`["a"]`, `["c", "a", "c"]`}, "M": {`{tags = "a"}`, `{b = "1", a = "2"}`},
	}[kind]...)
}

const upstreamModule = `
output "text" { value = "a <b> c" }
output "number" { value = 3 }
output "flag" { value = true }
output "list" { value = ["b", "a", "b"] }
output "map" { value = { tags = "x", k = "y" } }
`

// compareExpressions has Terragrunt and the imported file evaluate the same drawn inputs: as
// they were imported, and again with another value for each tag that is not fixed.
func compareExpressions(t *testing.T, env []string) {
	const count = 250
	g := &grammar{rand.New(rand.NewPCG(*seed, 0)), map[string]string{}}
	expressions, inputs := map[string]string{}, ""
	for i := range count {
		name := fmt.Sprint("e", i)
		expressions[name] = g.draw(g.pick("S", "S", "N", "B", "L", "M"), 1+i%3, true)
		inputs += name + " = " + expressions[name] + "\n"
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"live/up/terragrunt.hcl": "", "live/up/main.tf": upstreamModule, "live/down/main.tf": `variable "all" { type = any }`,
		"live/down/terragrunt.hcl": "dependency \"up\" { config_path = \"../up\" }\ninputs = { all = {\n" + inputs + "} }\n",
	} {
		writeFile(t, filepath.Join(dir, name), text)
	}
	env = append(harness.Environ(t, tools.Terraform, tools.Terragrunt), env...)
	terragrunt := harness.Tools(t, tools.Terragrunt).Path("terragrunt")
	run := func(program string, args ...string) string {
		command := exec.CommandContext(t.Context(), program, args...)
		var stderr bytes.Buffer
		command.Dir, command.Env, command.Stderr = dir, env, &stderr
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s %s: %v\n%s%s", program, args[0], err, output, &stderr)
		}
		return string(output)
	}
	compare := func(tags ...string) {
		want := gjson.Get(run(terragrunt, "render", "--json", "--working-dir", "live/down"), "inputs.all").Map()
		got := gjson.Get(run("orchestrate", append([]string{"inputs", "down", "--json"}, tags...)...), "vars.all").Map()
		for _, name := range slices.Sorted(maps.Keys(expressions)) {
			if diff := cmp.Diff(want[name].Value(), got[name].Value()); diff != "" || !want[name].Exists() {
				t.Errorf("%s = %s\n(-Terragrunt +orchestrate)\n%s", name, expressions[name], diff)
			}
		}
	}
	run(terragrunt, "apply", "-auto-approve", "--working-dir", "live/up")
	run("orchestrate", "import", "terragrunt", "live", "-o", ".")
	run("orchestrate", "up", "--yes")
	compare()

	text, err := os.ReadFile(filepath.Join(dir, "env.cue"))
	if err != nil {
		t.Fatal(err)
	}
	var tags []string
	for _, free := range regexp.MustCompile(`\| string +@tag\((stage_\d+)\)`).FindAllStringSubmatch(string(text), -1) {
		name := strings.ToUpper(free[1])
		env, tags = append(env, name+"="+g.variables[name]), append(tags, "-t", free[1]+"="+g.variables[name])
	}
	if len(tags) < count/10 {
		t.Fatalf("only %d tags can be changed", len(tags)/2)
	}
	compare(tags...)
}

func writeFile(t testing.TB, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
