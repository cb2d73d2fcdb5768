package graph_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A generator writes a random environment in which node i refers only to nodes before it.
type generator struct {
	*rand.Rand
	node    int
	helpers []string
	// variables are the strings in scope.
	variables []string
	names     int
}

const generatedHeader = `import ("encoding/json", "list", "strings")
name: "generated"
_used: [strings.ToUpper(""), list.Concat([]), json.Marshal(0)]
nodes: [string]: {kind: "terraform", source: "./unit", outputs: {...}}
nodes: n0: {vars: {fixed: "f", s: "s0", m: {k: "k0"}}, outputs: d: "d-\(outputs.uri)"}
#F: {in: string, suffix: *"!" | string, out: "\(in)\(suffix)"}
#Peer: {of: string, uri: nodes[of].outputs.uri}
#Extra: {e: "e"}
#Wrap: {up: _, host: up.outputs.hosts[0]}
#Backend: {k: *"localhost" | string, port: *80 | int, inner?: {k: *"in" | string}}
#Small: {_n: <5, k: "small"}
#Large: {_n: >=5, k: "large"}
`

// generate returns a program and the number of its nodes. In half of the programs the
// last node has a field that CUE may reject.
func generate(seed uint64) (source string, size int) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	size = 2 + g.IntN(4)
	var out strings.Builder
	out.WriteString(generatedHeader)
	for g.node = 1; g.node < size; g.node++ {
		depth := 1
		if g.node == size-1 {
			depth = 2
		}
		fmt.Fprintf(&out, "nodes: n%d: {\n\tvars: {fixed: \"f\", s: %s, l: %s, m: %s, %s}\n",
			g.node, g.text(depth+1), g.list(depth), g.fields(depth), g.decl(depth))
		fmt.Fprintf(&out, "\toutputs: d: \"d-\\(outputs.uri)-\\(%s)\"\n", g.text(1))
		if g.IntN(3) == 0 {
			fmt.Fprintf(&out, "\tif %s {vars: outer: %s}\n", g.condition(1), g.text(1))
		}
		if g.node == size-1 && g.IntN(2) == 0 {
			fmt.Fprintf(&out, "\tvars: risky: %s\n", g.risky())
		}
		out.WriteString("}\n")
	}
	return out.String() + strings.Join(g.helpers, "\n") + "\n", size
}

func (g *generator) oneOf(texts ...string) string { return texts[g.IntN(len(texts))] }

func (g *generator) pick(depth int, leaves int, choices ...func() string) string {
	if depth <= 0 {
		choices = choices[:leaves]
	}
	return choices[g.IntN(len(choices))]()
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// helper declares a top-level field or let, which sees no loop variable.
func (g *generator) helper(value func() string) string {
	saved := g.variables
	g.variables = nil
	defer func() { g.variables = saved }()
	name, format := g.name("_h"), "%s: %s"
	if g.IntN(3) == 0 {
		name, format = g.name("L"), "let %s = %s"
	}
	text := value()
	g.helpers = append(g.helpers, fmt.Sprintf(format, name, text))
	return name
}

func (g *generator) upstream() string {
	i := g.IntN(g.node)
	direct := func() string { return fmt.Sprintf("nodes.n%d", i) }
	return g.pick(1, 0, direct, direct,
		func() string { return fmt.Sprintf(`nodes["n\(%d+1)"]`, i-1) },
		func() string { return g.helper(direct) },
	)
}

func (g *generator) with(variable string, body func() string) string {
	g.variables = append(g.variables, variable)
	defer func() { g.variables = g.variables[:len(g.variables)-1] }()
	return body()
}

func (g *generator) text(d int) string {
	f := fmt.Sprintf
	return g.pick(d, 6,
		g.stringLiteral,
		func() string { return g.upstream() + ".outputs.uri" },
		func() string { return g.upstream() + []string{".outputs.tags.t", ".outputs.hosts[0]"}[g.IntN(2)] },
		func() string { return g.upstream() + ".outputs.d" },
		func() string { return g.upstream() + []string{".vars.s", ".vars.m.k"}[g.IntN(2)] },
		func() string { return append([]string{`"v"`}, g.variables...)[len(g.variables)] },
		func() string { return f(`"\(%s)/\(%s)"`, g.text(d-1), g.text(d-1)) },
		func() string { return f(`(*%s | "fallback")`, g.text(0)) },
		func() string { return f(`(*%s.vars.fixed | "fallback")`, g.upstream()) },
		func() string { return f(`(*%s.k | "fallback")`, g.helper(func() string { return g.fields(d) })) },
		func() string { return f("strings.Join(%s, \",\")", g.list(d-1)) },
		func() string { return f("(#F & {in: %s}).out", g.text(d-1)) },
		func() string { return f(`(#Peer & {of: "n%d"}).uri`, g.IntN(g.node)) },
		func() string { return f("(#Wrap & {up: %s}).host", g.upstream()) },
		func() string { return f("[if %s {%s}, %s][0]", g.condition(d-1), g.text(d-1), g.text(d-1)) },
		func() string { return g.helper(func() string { return g.text(d - 1) }) },
		func() string { return g.helper(func() string { return g.fields(d - 1) }) + ".k" },
		func() string {
			return f(`{"true": %s, "false": %s}["\(%s)"]`, g.text(d-1), g.text(d-1), g.condition(0))
		},
		func() string { return f(`"\(len(%s))"`, g.list(d-1)) },
		func() string { return f(`"n\(%s)"`, g.number(d-1)) },
		func() string { return f(`#"\#(%s)\n"#`, g.text(d-1)) },
		func() string { return f(`"\('b\(%s)')"`, g.text(d-1)) },
		func() string { return f("json.Marshal(%s)", g.helper(func() string { return g.mixture() })) },
		func() string { return g.choice(d-1) + ".k" },
		func() string { return f(`{v: *"unset" | string, if %s {v: "set"}}.v`, g.condition(d-1)) },
	)
}

func (g *generator) condition(d int) string {
	return g.pick(d, 5,
		func() string { return []string{"true", "false"}[g.IntN(2)] },
		func() string { return g.upstream() + ".outputs.tls" },
		func() string { return g.upstream() + ".outputs.tags.extra != _|_" },
		func() string { return "len(" + g.upstream() + ".outputs.hosts) > 1" },
		func() string { return g.number(d) + g.oneOf(" < ", " >= ", " == ", " != ") + g.number(d) },
		func() string { return "(" + g.condition(d-1) + g.oneOf(" && ", " || ") + g.condition(d-1) + ")" },
		func() string { return "!(" + g.condition(d-1) + ")" },
		func() string { return g.text(d-1) + ` =~ "[0-4]$"` },
	)
}

func (g *generator) list(d int) string {
	f := fmt.Sprintf
	return g.pick(d, 2,
		func() string { return g.upstream() + ".outputs.hosts" },
		func() string { return f("[%s, %s]", g.text(d-1), g.text(d-1)) },
		func() string {
			v := g.name("x")
			return f("[for %s in %s {%s}]", v, g.list(d-1), g.with(v, func() string { return g.text(d - 1) }))
		},
		func() string { return f("[if %s {%s}, %s]", g.condition(d-1), g.text(d-1), g.text(d-1)) },
		func() string { return f(`[for key, value in %s {"\(key)=\(value)"}]`, g.helper(g.mixture)) },
		func() string {
			const byName = `[for e in list.Sort([for n in %s {name: n}], {x: {}, y: {}, less: x.name > y.name}) {e.name}]`
			return f(byName, g.list(d-1))
		},
		func() string { return f("list.Concat([%s, %s])", g.list(d-1), g.list(d-1)) },
		func() string { return g.helper(func() string { return g.list(d - 1) }) },
	)
}

// fields writes a struct that has the string k.
func (g *generator) fields(d int) string {
	f := fmt.Sprintf
	return g.pick(d, 2,
		func() string { return f("{k: %s}", g.text(d-1)) },
		func() string { return f("(%s.outputs.tags & {k: %s})", g.upstream(), g.text(d-1)) },
		func() string { return f("{k: %s, %s, %s}", g.text(d-1), g.decl(d-1), g.decl(d-1)) },
		func() string { return f("{#Backend & {k: %s, port: %s}, more: 1}", g.text(d-1), g.integer()) },
		func() string { return g.choice(d - 1) },
		func() string { return f("{%s, %s}", g.fields(d-1), g.decl(d-1)) },
		func() string { return g.helper(func() string { return g.fields(d - 1) }) },
	)
}

// decl writes a declaration whose labels clash with no other.
func (g *generator) decl(d int) string {
	f, name := fmt.Sprintf, g.name("f")
	return g.pick(d, 2,
		func() string { return f("%s: %s", name, g.text(d-1)) },
		func() string { return f("if %s {%s: %s}", g.condition(d-1), name, g.text(d-1)) },
		func() string { return f("%s: %s", name, g.fields(d-1)) },
		func() string {
			return f("%s: [%s, %s]", name, g.number(d-1), g.oneOf("null", "true", "'\\x00b'", "{}", "[]"))
		},
		func() string { return f(`"%s-\(%s)": 1`, name, g.numberLiteral()) },
		func() string { return f("%s: *1 | int, if %s {%[1]s: 2}", name, g.condition(d-1)) },
		func() string {
			return f(`_%s: {k: "hidden", %s}, %[1]s: *_%[1]s.k | "fallback"`, name, g.decl(d-1))
		},
		func() string {
			v := g.name("x")
			return f(`for i, %s in %s {"%s-\(i)": %s}`, v, g.list(d-1), name,
				g.with(v, func() string { return g.text(d - 1) }))
		},
		func() string { return f(`%s: {[string]: extra: %s, one: {}}`, name, g.text(d-1)) },
	)
}
