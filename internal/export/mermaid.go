package export

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/orchestrate/orchestrate/internal/ui"
)

// writeMermaid numbers the nodes, because a name such as "end" is a keyword.
func writeMermaid(out *bytes.Buffer, g *Graph) error {
	g.findClusters()
	out.WriteString("flowchart LR\n")
	for _, n := range g.nodes {
		if n.cluster == nil {
			fmt.Fprintf(out, "  n%d[%s]\n", n.index, mermaidLabel(n.name, n.caption()))
		}
	}
	for _, c := range g.clusters {
		fmt.Fprintf(out, "  subgraph c%d[%s]\n", c.index, mermaidLabel("cluster "+c.name))
		for _, n := range c.members {
			fmt.Fprintf(out, "    n%d[%s]\n", n.index, mermaidLabel(n.name, n.caption()))
		}
		out.WriteString("  end\n")
	}
	for _, e := range g.edges {
		link := "-->"
		if e.orderOnly() {
			link = "-.->"
		}
		fmt.Fprintf(out, "  n%d %s|%s| n%d\n", e.from.index, link, mermaidLabel(e.label()...), e.to.index)
	}
	for _, c := range g.clusters {
		fmt.Fprintf(out, "  style c%d fill:%s,stroke:%s,color:%s\n", c.index, groupColor, borderColor, inkColor)
	}
	for _, n := range g.nodes {
		fill, _ := n.colors()
		fmt.Fprintf(out, "  style n%d fill:%s,stroke:%s,color:%s\n", n.index, fill, kindLook(n.kind).color, inkColor)
	}
	return nil
}

// mermaidLabel quotes lines of text. Mermaid reads a label as Markdown and as
// HTML, so punctuation becomes an entity unless it is harmless inside a word.
func mermaidLabel(lines ...string) string {
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteString("<br>")
		}
		runes := []rune(ui.Line(line))
		word := func(at int) bool {
			return at >= 0 && at < len(runes) && (unicode.IsLetter(runes[at]) || unicode.IsDigit(runes[at]))
		}
		for at, r := range runes {
			switch {
			case word(at), r == '→', r == ',', r == ' ' && at > 0 && runes[at-1] != ' ':
				out.WriteRune(r)
			case strings.ContainsRune("_-.", r) && word(at-1) && word(at+1):
				out.WriteRune(r)
			default:
				fmt.Fprintf(&out, "#%d;", r)
			}
		}
	}
	// Even as entities, two dollars start mathematics, so a word joiner parts them.
	// Even in quotes, "direction LR" is a statement.
	return `"` + strings.NewReplacer("#36;", "#36;#8288;", "direction ", "direction#32;").Replace(out.String()) + `"`
}
