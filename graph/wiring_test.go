package graph_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/orchestrate/orchestrate/graph"
)

// complete puts the prelude in front of a test's text, after its imports.
func complete(body string) string {
	if regexp.MustCompile(`(?m)^name: `).MatchString(body) {
		return body
	}
	imports := regexp.MustCompile(`^(import .*\n)*`).FindString(body)
	return imports + prelude + body[len(imports):]
}

func sections(t *testing.T, name string) []txtar.File {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return archive.Files
}

func TestWiring(t *testing.T) {
	expectation := regexp.MustCompile(`(?m)^// ([\w-]+)(\S*) (needs|unknown|unconfirmed|=) ?(.*)$`)
	for _, section := range sections(t, "wiring.txtar") {
		t.Run(section.Name, func(t *testing.T) {
			write(t, "env.cue", complete(string(section.Data)))
			env, err := validate("env.cue")
			if err != nil {
				t.Fatal(err)
			}
			for _, n := range env.Nodes {
				if err := env.Confirm(n.Name, graph.Known{Outputs: unitOutputs}); err != nil &&
					!strings.Contains(string(section.Data), "// "+n.Name+" unconfirmed") {
					t.Error(err)
				}
			}
			expectations := expectation.FindAllStringSubmatch(string(section.Data), -1)
			if len(expectations) != strings.Count(string(section.Data), "\n// ") {
				t.Fatal("a comment is not an expectation")
			}
			for _, match := range expectations {
				line, node, path, want := match[0], match[1], strings.Split(match[2], ".")[1:], match[4]
				if env.Node(node) == nil {
					t.Fatalf("there is no node %s", node)
				}
				switch match[3] {
				case "needs":
					equal(t, line, strings.Join(needs(env.Node(node)), " "), want)
				case "unconfirmed":
					if err := env.Confirm(node, graph.Known{Outputs: unitOutputs}); !strings.Contains(text(err),
						": "+want+" is not") {
						t.Errorf("%s: got %v", line, err)
					}
				case "unknown":
					equal(t, line, paths(inputs(t, env, node, graph.Known{}).Unknown), want)
				default:
					values := inputs(t, env, node, graph.Known{Outputs: unitOutputs})
					equal(t, line, at(values, path...)+paths(values.Unknown), want)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, section := range sections(t, "refusals.txtar") {
		t.Run(section.Name, func(t *testing.T) {
			body, want, _ := strings.Cut(string(section.Data), "==>\n")
			write(t, "env.cue", complete(body))
			env, err := validate("env.cue")
			if err == nil {
				err = walk(env)
			}
			// The kinds are for other packages to list.
			got := regexp.MustCompile(`(the kinds are|one of) ([a-z-]+, )*terraform`).ReplaceAllString(text(err),
				"$1 ...")
			equal(t, "error", got, strings.TrimSpace(want))
		})
	}
}

// walk evaluates each node as a run does, and returns the first error.
func walk(env *graph.Env) error {
	known := graph.Known{Outputs: unitOutputs}
	for _, n := range env.Nodes {
		if _, err := env.Inputs(n.Name, known); err != nil {
			return err
		}
		if _, err := env.Result(n.Name, known); err != nil {
			return err
		}
	}
	return nil
}

// Guarantee: a failure skips that node's dependents and nothing else.
func TestAnotherNodesErrorDoesNotFailConfirm(t *testing.T) {
	const sound = `nodes: b: vars: {X: *nodes.a.outputs.uri | "none", Y: "\(nodes.a.source)", Z: [_uri]}
_uri: nodes.a.outputs.uri
`
	for _, faulty := range []string{
		`nodes: c: vars: X: nodes.a.outputs.replicas & >5`,
		`nodes: c: {if nodes.a.outputs.uri > 3 {vars: X: 1}}`,
		`nodes: c: vars: X: (*nodes["zk-eu"].outputs.replicas | 0) & >1`,
		`_unused: nodes.a.outputs.replicas & >5`,
	} {
		for _, source := range []string{prelude + sound + faulty, faulty + "\n" + prelude + sound} {
			equal(t, faulty, text(load(t, source).Confirm("b", graph.Known{Outputs: unitOutputs})), "")
		}
	}
}
