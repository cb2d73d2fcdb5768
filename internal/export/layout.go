package export

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	margin = 24.0
	// crowd is the number of nodes from which a graph, or a cluster, is large.
	crowd = 60
	// hubDegree is the number of dependents that makes a node of a large graph a hub.
	hubDegree = 12
	// routingBudget bounds the ranks that long edges cross in all. The layout's
	// time grows faster than that number.
	routingBudget = 1500
)

type point struct{ x, y float64 }

// A box is a rectangle, by its centre.
type box struct {
	point
	width, height float64
}

func (b box) left() float64 { return b.x - b.width/2 }
func (b box) top() float64  { return b.y - b.height/2 }

func (b box) moved(by point) box { return box{point{b.x + by.x, b.y + by.y}, b.width, b.height} }

func (b box) overlaps(other box) bool {
	return math.Abs(b.x-other.x) < (b.width+other.width)/2-1 && math.Abs(b.y-other.y) < (b.height+other.height)/2-1
}

// A frame surrounds nodes of one cluster.
type frame struct {
	*cluster
	box
}

// A layout places nodes, edges and clusters.
type layout struct {
	width, height float64
	cards         map[*node]box
	routes        map[*edge]route
	frames        []frame
}

func newLayout() *layout { return &layout{cards: map[*node]box{}, routes: map[*edge]route{}} }

// layOut places everything in a graph. Where clusters feed each other back and
// forth, the library is slow and can leave a node in the wrong frame. The clusters
// are then drawn apart, with tags for the edges between them.
func layOut(g *Graph) (*layout, error) {
	chooseStubs(g)
	if !slices.ContainsFunc(split(g), (*part).tangled) {
		if l, err := arrange(g); err == nil && l.framesAreTrue() {
			return l, nil
		}
	}
	for _, e := range g.edges {
		e.stub = e.stub || e.from.cluster != e.to.cluster
	}
	return arrange(g)
}

func (l *layout) framesAreTrue() bool {
	for n, card := range l.cards {
		framed := false
		for _, f := range l.frames {
			if f.overlaps(card) && f.cluster != n.cluster {
				return false
			}
			framed = framed || f.overlaps(card)
		}
		if n.cluster != nil && !framed {
			return false
		}
	}
	return true
}

// arrange places each part of a graph by itself, and then the parts in rows.
func arrange(g *Graph) (*layout, error) {
	var pieces []*layout
	inside := map[*cluster][]*layout{}
	for _, p := range split(g) {
		c := p.largeCluster()
		l, err := p.place(c == nil)
		if err != nil {
			return nil, fmt.Errorf("laying out the graph: %w", err)
		}
		if c == nil {
			pieces = append(pieces, l)
		} else {
			inside[c] = append(inside[c], l)
		}
	}
	for _, c := range g.clusters {
		if len(inside[c]) > 0 {
			l := pack(inside[c])
			l.frames = []frame{{c, box{point{l.width / 2, l.height / 2}, l.width, l.height}}}
			pieces = append(pieces, l)
		}
	}
	return pack(pieces), nil
}

// chooseStubs picks the edges of a large graph that are drawn as a tag beside
// their dependent: those of hubs, and the longest. Drawn in full, they would
// stretch the picture into a strip and bury it in lines.
func chooseStubs(g *Graph) {
	if len(g.nodes) < crowd {
		return
	}
	rank, dependents := ranks(g.nodes), map[*node]int{}
	for _, e := range g.edges {
		dependents[e.from]++
	}
	length := func(e *edge) int { return rank[e.to] - rank[e.from] }
	spent := 0
	for _, e := range slices.SortedStableFunc(slices.Values(g.edges), func(a, b *edge) int { return length(a) - length(b) }) {
		inSmallCluster := e.from.cluster != nil && e.from.cluster == e.to.cluster && len(e.from.cluster.members) < crowd
		if e.stub = dependents[e.from] >= hubDegree && !inSmallCluster; !e.stub && length(e) > 1 {
			spent += length(e)
			e.stub = spent > routingBudget
		}
	}
}

// ranks gives the length of the longest drawn path to each node.
func ranks(ordered []*node) map[*node]int {
	rank := make(map[*node]int, len(ordered))
	for _, n := range ordered {
		for _, e := range n.needs {
			if !e.stub {
				rank[n] = max(rank[n], rank[e.from]+1)
			}
		}
	}
	return rank
}

// split finds the parts that no drawn edge, and no small cluster, ties together.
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
			if !e.stub {
				leader[find(n).index] = find(e.from)
			}
		}
		if n.cluster != nil && len(n.cluster.members) < crowd {
			leader[find(n).index] = find(n.cluster.members[0])
		}
	}
	var parts []*part
	byLeader := map[*node]*part{}
	for _, n := range g.nodes {
		p := byLeader[find(n)]
		if p == nil {
			p = &part{}
			byLeader[find(n)], parts = p, append(parts, p)
		}
		p.nodes, p.edges = append(p.nodes, n), append(p.edges, n.needs...)
	}
	return parts
}

// pack puts layouts in rows, in about the shape of a screen.
func pack(pieces []*layout) *layout {
	var area, widest float64
	for _, l := range pieces {
		area, widest = area+(l.width+margin)*(l.height+margin), max(widest, l.width)
	}
	slices.SortStableFunc(pieces, func(a, b *layout) int { return cmp.Compare(b.height, a.height) })
	limit := margin + max(widest, math.Sqrt(area*3/2), 720)
	whole, at := newLayout(), point{margin, margin}
	whole.width, whole.height = 2*margin, 2*margin
	for _, l := range pieces {
		if at.x+l.width > limit {
			at = point{margin, whole.height}
		}
		whole.include(l, at)
		at.x += l.width + margin
		whole.width, whole.height = max(whole.width, at.x), max(whole.height, at.y+l.height+margin)
	}
	return whole
}

func (l *layout) include(other *layout, at point) {
	for n, b := range other.cards {
		l.cards[n] = b.moved(at)
	}
	for e, r := range other.routes {
		l.routes[e] = r.moved(at)
	}
	for _, f := range other.frames {
		l.frames = append(l.frames, frame{f.cluster, f.moved(at)})
	}
}
