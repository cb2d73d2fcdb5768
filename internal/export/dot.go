package export

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/internal/ui"
)

// writeDOT uses Go's quoting for identifiers: it is valid DOT, and keeps distinct
// names distinct.
func writeDOT(out *bytes.Buffer, g *Graph) error {
	g.findClusters()
	fmt.Fprintf(out, "digraph %s {\n", strconv.Quote(g.env.Name))
	out.WriteString("  graph [rankdir=LR, fontname=Helvetica];\n")
	out.WriteString("  node [shape=box, style=\"rounded,filled\", penwidth=1.5, fontname=Helvetica];\n")
	fmt.Fprintf(out, "  edge [color=%q, fontname=Helvetica, fontsize=10];\n", lineColor)
	for _, n := range g.nodes {
		if n.cluster == nil {
			out.WriteString("  " + dotNode(n))
		}
	}
	for _, c := range g.clusters {
		fmt.Fprintf(out, "  subgraph cluster_%d {\n", c.index)
		fmt.Fprintf(out, "    graph [label=%s, style=\"rounded,filled\", color=%q, fillcolor=%q];\n",
			dotLabel("cluster "+c.name), borderColor, groupColor)
		for _, n := range c.members {
			out.WriteString("    " + dotNode(n))
		}
		out.WriteString("  }\n")
	}
	for _, e := range g.edges {
		style := ""
		if e.orderOnly() {
			style = ", style=dashed"
		}
		fmt.Fprintf(out, "  %s -> %s [label=%s%s];\n", strconv.Quote(e.from.name), strconv.Quote(e.to.name), dotLabel(e.label()...), style)
	}
	out.WriteString("}\n")
	return nil
}

func dotNode(n *node) string {
	fill, _ := n.colors()
	return fmt.Sprintf("%s [label=%s, color=%q, fillcolor=%q];\n",
		strconv.Quote(n.name), dotLabel(n.name, n.caption()), kindLook(n.kind).color, fill)
}

// dotLabel quotes lines of text. In a label Graphviz expands both backslash
// escapes and HTML entities.
func dotLabel(lines ...string) string {
	quoted := make([]string, len(lines))
	for i, line := range lines {
		line = strings.ReplaceAll(ui.Line(line), `\`, `\\`)
		line = strings.ReplaceAll(line, `"`, `\"`)
		quoted[i] = strings.ReplaceAll(line, "&", "&amp;")
	}
	return `"` + strings.Join(quoted, `\n`) + `"`
}
