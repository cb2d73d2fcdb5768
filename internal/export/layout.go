package export

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/d2lang/dagro"
)

const (
	margin = 24.0
	// widestRow is the most nodes side by side in a picture that runs downwards.
	// With more it runs to the right, where they stack in less room.
	widestRow = 4
	// routingBudget bounds the ranks that the routed edges of a part cross in
	// all. The layout's time grows faster than that number.
	routingBudget = 3000
)

type point struct{ x, y float64 }

// A box is a rectangle, by its centre.
type box struct {
	point
	width, height float64
}

func (b box) left() float64 { return b.x - b.width/2 }
func (b box) top() float64  { return b.y - b.height/2 }

// A layout places everything in a Graph.
type layout struct {
	width, height float64
	cards         map[*node]box
	clusters      map[*cluster]box
	routes        map[*edge]route
}

// A part is a set of nodes that no edge or cluster ties to any other.
type part struct {
	nodes     []*node
	edges     []*edge
	downwards bool
	layout
}

// layOut places each part by itself, and then the parts in rows.
func layOut(g *Graph) (*layout, error) {
	whole := newLayout()
	parts := split(g)
	var area, widest float64
	for _, p := range parts {
		if err := p.place(); err != nil {
			return nil, fmt.Errorf("laying out the graph: %w", err)
		}
		area, widest = area+(p.width+margin)*(p.height+margin), max(widest, p.width)
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(b.height, a.height) })
	limit := margin + max(widest, math.Sqrt(area*16/9), 720)
	at := point{margin, margin}
	whole.width, whole.height = 2*margin, 2*margin
	for _, p := range parts {
		if at.x+p.width > limit {
			at = point{margin, whole.height}
		}
		whole.include(&p.layout, at)
		at.x += p.width + margin
		whole.width, whole.height = max(whole.width, at.x), max(whole.height, at.y+p.height+margin)
	}
	return &whole, nil
}

func newLayout() layout {
	return layout{cards: map[*node]box{}, clusters: map[*cluster]box{}, routes: map[*edge]route{}}
}

func (l *layout) include(other *layout, at point) {
	move := func(b box) box { return box{point{b.x + at.x, b.y + at.y}, b.width, b.height} }
	for n, b := range other.cards {
		l.cards[n] = move(b)
	}
	for c, b := range other.clusters {
		l.clusters[c] = move(b)
	}
	for e, r := range other.routes {
		r.label = move(r.label)
		l.routes[e] = r.moved(at)
	}
}

func split(g *Graph) []*part {
	leader := slices.Clone(g.nodes)
	find := func(n *node) *node {
		for leader[n.index] != n {
			leader[n.index] = leader[leader[n.index].index]
			n = leader[n.index]
		}
		return n
	}
	for _, n := range g.nodes {
		for _, e := range n.needs {
			leader[find(n).index] = find(e.from)
		}
		if n.cluster != nil {
			leader[find(n).index] = find(n.cluster.members[0])
		}
	}
	var parts []*part
	byLeader := map[*node]*part{}
	for _, n := range g.nodes {
		p := byLeader[find(n)]
		if p == nil {
			p = &part{layout: newLayout()}
			byLeader[find(n)], parts = p, append(parts, p)
		}
		p.nodes, p.edges = append(p.nodes, n), append(p.edges, n.needs...)
	}
	return parts
}

// survey picks the part's direction and the edges to route round other nodes:
// the shortest first, and always those that decide a node's rank.
func (p *part) survey() (routed []*edge) {
	rank, row := map[*node]int{}, map[int]int{}
	p.downwards = true
	for _, n := range p.nodes {
		for _, e := range n.needs {
			rank[n] = max(rank[n], rank[e.from]+1)
		}
		row[rank[n]]++
		p.downwards = p.downwards && row[rank[n]] <= widestRow
	}
	length := func(e *edge) int { return rank[e.to] - rank[e.from] }
	spent := 0
	for _, e := range slices.SortedStableFunc(slices.Values(p.edges), func(a, b *edge) int { return length(a) - length(b) }) {
		if spent += length(e); length(e) == 1 || spent <= routingBudget {
			routed = append(routed, e)
		}
	}
	return routed
}

func nodeID(n *node) string       { return "n" + strconv.Itoa(n.index) }
func clusterID(c *cluster) string { return "c" + strconv.Itoa(c.index) }

func (p *part) place() error {
	routed := p.survey()
	settings := dagro.Attrs{"rankdir": "LR", "nodesep": 18, "edgesep": 14, "ranksep": 64}
	if p.downwards {
		settings = dagro.Attrs{"rankdir": "TB", "nodesep": 36, "edgesep": 24, "ranksep": 44}
	}
	d := dagro.NewGraph(dagro.GraphOptions{Compound: true}).SetGraph(settings)
	for _, n := range p.nodes {
		width, height := cardSize(n)
		d.SetNode(nodeID(n), dagro.Attrs{"width": width, "height": height})
		if n.cluster != nil {
			d.SetNode(clusterID(n.cluster), dagro.Attrs{})
			if err := d.SetParent(nodeID(n), clusterID(n.cluster)); err != nil {
				return err
			}
		}
	}
	for _, e := range routed {
		width, height := labelSize(e)
		d.SetEdge(nodeID(e.from), nodeID(e.to), dagro.Attrs{"width": width, "height": height, "labelpos": "c"})
	}
	if err := dagro.Layout(d); err != nil {
		return err
	}
	p.read(d)
	return nil
}

func (p *part) read(d *dagro.Graph) {
	size := boxOf(d.Graph())
	p.width, p.height = size.width, size.height
	for _, n := range p.nodes {
		p.cards[n] = boxOf(d.Node(nodeID(n)))
		if n.cluster != nil {
			p.clusters[n.cluster] = boxOf(d.Node(clusterID(n.cluster)))
		}
	}
	waypoints, labels := map[*edge][]point{}, map[*edge]box{}
	for _, e := range p.edges {
		attrs, _ := d.EdgeByArgs(nodeID(e.from), nodeID(e.to)).(dagro.Attrs)
		if points, _ := attrs["points"].([]dagro.Point); len(points) > 2 {
			for _, at := range points[1 : len(points)-1] {
				waypoints[e] = append(waypoints[e], point{at.X, at.Y})
			}
			label := boxOf(attrs)
			label.width, label.height = labelSize(e)
			labels[e] = label
		}
	}
	p.connect(waypoints, labels)
}

func boxOf(label any) box {
	attrs, _ := label.(dagro.Attrs)
	number := func(key string) float64 {
		value, _ := attrs[key].(float64)
		return value
	}
	return box{point{number("x"), number("y")}, number("width"), number("height")}
}
