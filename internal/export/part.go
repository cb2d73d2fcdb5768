package export

import (
	"slices"
	"strconv"

	"github.com/d2lang/dagro"
)

// widestRow is the most nodes side by side in a picture that runs downwards.
// With more it runs to the right, where they stack in less room.
const widestRow = 4

// A part is some nodes, and the edges into them, that are laid out together.
type part struct {
	nodes     []*node
	edges     []*edge
	downwards bool
}

// A way is what the layout library says about an edge.
type way struct {
	// from is the upstream node's card, or the tag of a stub.
	from, to, label box
	through         []point
}

// largeCluster returns the large cluster that holds the whole part, if one does.
func (p *part) largeCluster() *cluster {
	c := p.nodes[0].cluster
	if c == nil || len(c.members) < crowd || slices.ContainsFunc(p.nodes, func(n *node) bool { return n.cluster != c }) {
		return nil
	}
	return c
}

// tangled reports whether the part ties many nodes and many clusters together.
func (p *part) tangled() bool {
	clusters := map[*cluster]bool{}
	for _, n := range p.nodes {
		clusters[n.cluster] = true
	}
	return len(p.nodes) >= 2*crowd && len(clusters) > hubDegree
}

func nodeID(n *node) string       { return "n" + strconv.Itoa(n.index) }
func edgeID(e *edge) string       { return nodeID(e.from) + "-" + nodeID(e.to) }
func clusterID(c *cluster) string { return "c" + strconv.Itoa(c.index) }

// tailID names what an edge starts at. A stub's tag is a node to the library.
func tailID(e *edge) string {
	if e.stub {
		return edgeID(e)
	}
	return nodeID(e.from)
}

func (p *part) settings() dagro.Attrs {
	rank, row, widest := ranks(p.nodes), map[int]int{}, 0
	for _, n := range p.nodes {
		row[rank[n]]++
		widest = max(widest, row[rank[n]])
	}
	settings := dagro.Attrs{"rankdir": "LR", "nodesep": 18, "edgesep": 14, "ranksep": max(64, min(14*widest, 900))}
	if p.downwards = widest <= widestRow; p.downwards {
		settings = dagro.Attrs{"rankdir": "TB", "nodesep": 36, "edgesep": 24, "ranksep": 48}
	}
	if len(p.nodes) >= crowd {
		settings["ranker"] = "tight-tree" // The default finds shorter edges, in far more time.
	}
	return settings
}

// place lays out the part, with a frame round each cluster if framed is set.
func (p *part) place(framed bool) (*layout, error) {
	d := dagro.NewGraph(dagro.GraphOptions{Compound: true}).SetGraph(p.settings())
	var clusters []*cluster
	for _, n := range p.nodes {
		width, height := cardSize(n)
		d.SetNode(nodeID(n), dagro.Attrs{"width": width, "height": height})
		if n.cluster == nil || !framed {
			continue
		}
		if !d.HasNode(clusterID(n.cluster)) {
			d.SetNode(clusterID(n.cluster), dagro.Attrs{})
			clusters = append(clusters, n.cluster)
		}
		if err := d.SetParent(nodeID(n), clusterID(n.cluster)); err != nil {
			return nil, err
		}
	}
	for _, e := range p.edges {
		width, height := labelSize(e)
		if e.stub {
			d.SetNode(tailID(e), dagro.Attrs{"width": width, "height": height})
			width, height = 0, 0
		}
		d.SetEdge(tailID(e), nodeID(e.to), dagro.Attrs{"width": width, "height": height, "labelpos": "c"})
	}
	if err := dagro.Layout(d); err != nil {
		return nil, err
	}
	return p.read(d, clusters), nil
}

func (p *part) read(d *dagro.Graph, clusters []*cluster) *layout {
	l, size := newLayout(), boxOf(d.Graph())
	l.width, l.height = size.width, size.height
	for _, n := range p.nodes {
		l.cards[n] = boxOf(d.Node(nodeID(n)))
	}
	for _, c := range clusters {
		l.frames = append(l.frames, frame{c, boxOf(d.Node(clusterID(c)))})
	}
	ways := make([]way, len(p.edges))
	for i, e := range p.edges {
		attrs, _ := d.EdgeByArgs(tailID(e), nodeID(e.to)).(dagro.Attrs)
		w := way{from: boxOf(d.Node(tailID(e))), to: l.cards[e.to], label: boxOf(attrs)}
		if w.label.width, w.label.height = labelSize(e); e.stub {
			w.label = w.from
		}
		points, _ := attrs["points"].([]dagro.Point)
		for j := 1; j < len(points)-1; j++ {
			w.through = append(w.through, point{points[j].X, points[j].Y})
		}
		ways[i] = w
	}
	for i, r := range connect(ways, axis(p.downwards)) {
		l.routes[p.edges[i]] = r
	}
	return l
}

func boxOf(label any) box {
	attrs, _ := label.(dagro.Attrs)
	number := func(key string) float64 {
		value, _ := attrs[key].(float64)
		return value
	}
	return box{point{number("x"), number("y")}, number("width"), number("height")}
}
