package export

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/orchestrate/orchestrate/internal/ui"
)

// deepest is the depth at which a branch moves back to the left margin.
const deepest = 12

// A tree shows each node once, below the deepest of the nodes that it needs.
type tree struct {
	out *bytes.Buffer
	// via is the edge by which a node hangs, and below lists what hangs from it.
	via   []*edge
	below [][]*node
	cut   []*node
}

func writeTree(out *bytes.Buffer, g *Graph) error {
	g.findClusters()
	t := &tree{out: out, via: make([]*edge, len(g.nodes)), below: make([][]*node, len(g.nodes))}
	depth := make([]int, len(g.nodes))
	var roots []*node
	for _, n := range g.nodes {
		for _, e := range n.needs {
			if depth[e.from.index] >= depth[n.index] {
				depth[n.index], t.via[n.index] = depth[e.from.index]+1, e
			}
		}
		if e := t.via[n.index]; e != nil {
			t.below[e.from.index] = append(t.below[e.from.index], n)
		} else {
			roots = append(roots, n)
		}
	}
	out.WriteString(ui.Line(g.env.Name) + "\n")
	t.branches(roots, "", 1)
	for i := 0; i < len(t.cut); i++ {
		fmt.Fprintf(out, "\n%s, continued\n", ui.Line(t.cut[i].name))
		t.branches(t.below[t.cut[i].index], "", 1)
	}
	return nil
}

func (t *tree) branches(siblings []*node, indent string, depth int) {
	for i, n := range siblings {
		branch, trunk := "├─ ", "│  "
		if i == len(siblings)-1 {
			branch, trunk = "└─ ", "   "
		}
		t.out.WriteString(indent + branch + ui.Line(t.describe(n)) + "\n")
		if below := t.below[n.index]; depth < deepest {
			t.branches(below, indent+trunk, depth+1)
		} else if len(below) > 0 {
			t.out.WriteString(indent + trunk + "└─ … continued below\n")
			t.cut = append(t.cut, n)
		}
	}
}

func (t *tree) describe(n *node) string {
	via := t.via[n.index]
	kind := n.role()
	if n.cluster != nil && n.cluster.name != n.name && (via == nil || via.from.cluster != n.cluster) {
		kind += " on " + n.cluster.name
	}
	text := fmt.Sprintf("%s (%s)", n.name, kind)
	if n.mark != "" {
		text += " [" + n.badge() + "]"
	}
	if via != nil {
		text += "  " + strings.Join(via.label(), ", ")
	}
	var others []string
	for _, e := range n.needs {
		if e != via {
			others = append(others, e.from.name)
		}
	}
	if len(others) > 0 {
		text += "; also needs " + strings.Join(others, ", ")
	}
	return text
}
