package export

import (
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
)

// A Link joins a node to something outside its environment.
type Link struct {
	Node string `json:"node"`
	// From is what an import reads, such as "network/shared".
	From string `json:"from,omitempty"`
	// To is an environment that reads an export, and Reader its node.
	To     string `json:"to,omitempty"`
	Reader string `json:"reader,omitempty"`
	// Values are those in use, as far as that is known.
	Values []string `json:"values"`
}

// AddLinks shows the far end of each link with its node.
func (g *Graph) AddLinks(links []Link) {
	g.links = append(g.links, links...)
	for _, link := range links {
		if n := g.byName[link.Node]; n != nil && link.To != "" {
			n.readers = data.Union(n.readers, []string{link.To})
		} else if n != nil {
			n.source = link.From
		}
	}
}

// role is a node's kind, with the far ends of its links.
func (n *node) role() string {
	switch {
	case n.source != "":
		return n.kind + " from " + n.source
	case len(n.readers) > 0:
		return n.kind + " to " + strings.Join(n.readers, ", ")
	}
	return n.kind
}
