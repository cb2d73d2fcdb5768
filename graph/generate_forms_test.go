package graph_test

import (
	"fmt"
	"strings"
)

func (g *generator) stringLiteral() string {
	name := g.name("t")
	return fmt.Sprintf(g.oneOf(
		`"%s"`, `"%s"`, `"%s\t\u00e9\U0001F642\"\\"`, `#"%s\(x)"#`, `##"%s\##n"##`, "\"\"\"\n%s\n two\n\"\"\"",
	), name)
}

func (g *generator) numberLiteral() string {
	return g.oneOf(
		"0", "3", "7", "-2", "1_000", "0x1F", "0XA", "0o17", "0b101", "1K", "1Ki", "512Mi", "1Gi", "1.5K", "2T", "1Pi",
		"1.5", ".25", "6.", "1e3", "25E-1", "1_0.5", "2147483648", "18446744073709551617",
	)
}

func (g *generator) integer() string {
	return g.pick(1, 0,
		func() string { return g.oneOf("2", "0x7", "1_0", "0b11") },
		func() string { return g.upstream() + ".outputs.size" },
	)
}

func (g *generator) number(d int) string {
	return g.pick(d, 3,
		g.numberLiteral, g.integer,
		func() string { return g.helper(g.numberLiteral) },
		func() string { return "(" + g.number(d-1) + g.oneOf(" + ", " - ", " * ") + g.number(d-1) + ")" },
		func() string { return g.helper(func() string { return "*" + g.numberLiteral() + " | number" }) },
	)
}

// mixture writes a struct whose fields are declared in many ways, for their order.
func (g *generator) mixture() string {
	parts := []string{
		"z: " + g.text(0), `if true {y: "y"}`, `{a: "a"}`, `("m"): "m"`, `for q in ["q", "b"] {(q): q}`, "#Extra",
	}
	g.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	return "{" + strings.Join(parts, ", ") + "}"
}

// choice writes a disjunction of structs that have the string k, which a number decides.
func (g *generator) choice(d int) string {
	n, text := g.integer(), g.text(d)
	return fmt.Sprintf(g.oneOf(
		`(*{k: %[2]s, _n: %[1]s & <5} | {k: "other"})`,
		`(*{k: %[2]s, #n: %[1]s & <5} | {k: "other"})`,
		`(*{k: %[2]s, in: _n: %[1]s & <5} | {k: "other"})`,
		`(*{k: %[2]s, n: %[1]s & <5} | {k: "other"})`,
		`(*{let n = %[1]s & <5, k: %[2]s, if n >= 0 {}} | {k: "other"})`,
		`{(*#Small | #Large) & {_n: %[1]s}, text: %[2]s}`,
		`((null | {k: string, _n: int}) & {k: %[2]s, _n: %[1]s})`,
	), n, text)
}

// risky writes a value that CUE rejects, always or with some outputs.
func (g *generator) risky() string {
	f := fmt.Sprintf
	named := func(value string) string {
		name := g.name("_h")
		g.helpers = append(g.helpers, name+": "+value)
		return name
	}
	guarded := func() string {
		return f(g.oneOf(
			`{k: *"default" | string, %s {k: "set"}}`, `{k: "fixed", %s {more: 1}}`, `{k: "fixed", %s {}}`,
			`{k: [*"0.0.0.0/0" | string], %s {k: ["10.0.0.0/8"]}}`, `{k: [%s {"one"}, "two"]}`,
		), g.failingClause())
	}
	misspelt := func() string {
		return f(g.oneOf(
			`#Backend & {kk: %s}`, `#Backend & {inner: kk: %s}`, `{#Backend & {kk: %s}}`, `close({k: "k"}) & {kk: %s}`,
			`{if true {#Backend & {inner: kk: %s}}}`, `#Backend & {(%s): 1}`,
		), g.text(0))
	}
	return g.pick(1, 0, guarded, guarded, misspelt,
		func() string { return named(guarded()) },
		func() string { return named(f(`{k: *"default" | string, %s {k: "set"}}`, g.failingClause())) + ".k" },
		func() string {
			return "*" + named(f(`{k: *"default" | string, if %s.outputs.uri > 3 {k: "set"}}`, g.upstream())) + `.k | "x"`
		},
		func() string { return f("[for %s in [1, 2] {%s}]", g.name("x"), misspelt()) },
		func() string { return f("[for %s in %s {%s}]", g.name("x"), g.list(0), misspelt()) },
		func() string { return named(f("#Backend & {kk: %s}", g.text(0))) + ".k" },
		func() string { return f(`{k: 1, %s: %s & <5}`, g.oneOf("_n", "#n", "n"), g.integer()) },
	)
}

func (g *generator) failingClause() string {
	return fmt.Sprintf(g.oneOf(
		`if %s.outputs.uri`, `if %s.outputs.uri > 3`, `if %s.outputs.tags.extra != ""`, `if %s.outputs.hosts[1] != ""`,
		`if {"true": true}["\(%s.outputs.tls)"]`, `if %s.outputs.size > int`, `if %s.vars.fixed`,
		`for h in %s.outputs.hosts if h.port == 443`, `for h in %s.outputs.size`, `if div(6, %s.outputs.size) > 1`,
	), g.upstream())
}
