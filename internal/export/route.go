package export

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

const arrowLength, arrowHalfWidth = 7.0, 3.0

// A route is an edge's way, and the place of its label. Its points are given
// as if the picture ran downwards, and it passes each in that direction.
type route struct {
	points    []point
	downwards bool
	label     box
}

// An axis converts between a picture's coordinates and those of a picture that
// runs downwards, so that one routine serves both directions.
type axis bool

func (downwards axis) point(p point) point {
	if downwards {
		return p
	}
	return point{p.y, p.x}
}

func (downwards axis) box(b box) box {
	if downwards {
		return b
	}
	return box{downwards.point(b.point), b.height, b.width}
}

// connect turns the waypoints of the layout into routes. An edge runs straight
// beside each row of cards and labels, and bends only in the gaps between rows,
// so it crosses no card.
func (p *part) connect(waypoints map[*edge][]point, labels map[*edge]box) {
	a := axis(p.downwards)
	depth := map[int]float64{}
	row := func(at point) int { return int(math.Round(at.y)) }
	for _, b := range slices.Concat(slices.Collect(maps.Values(p.cards)), slices.Collect(maps.Values(labels))) {
		b = a.box(b)
		depth[row(b.point)] = max(depth[row(b.point)], b.height/2)
	}
	exits, entries := p.ports(waypoints, true), p.ports(waypoints, false)
	for _, e := range p.edges {
		from, to := a.box(p.cards[e.from]), a.box(p.cards[e.to])
		points := []point{{exits[e], from.y + from.height/2}, {exits[e], from.y + depth[row(from.point)]}}
		for _, at := range waypoints[e] {
			if at = a.point(at); depth[row(at)] > 0 {
				points = append(points, point{at.x, at.y - depth[row(at)]}, point{at.x, at.y + depth[row(at)]})
			}
		}
		points = append(points, point{entries[e], to.y - depth[row(to.point)] - arrowLength}, point{entries[e], to.top() - arrowLength})
		p.routes[e] = route{points: straighten(points), downwards: p.downwards, label: labels[e]}
	}
}

// ports spreads the edges that leave, or enter, each card along its side, in
// the order of where they go.
func (p *part) ports(waypoints map[*edge][]point, leaving bool) map[*edge]float64 {
	a := axis(p.downwards)
	towards, byNode := map[*edge]float64{}, map[*node][]*edge{}
	for _, e := range p.edges {
		way := slices.Concat([]point{p.cards[e.from].point}, waypoints[e], []point{p.cards[e.to].point})
		n, next := e.to, way[len(way)-2]
		if leaving {
			n, next = e.from, way[1]
		}
		towards[e], byNode[n] = a.point(next).x, append(byNode[n], e)
	}
	ports := map[*edge]float64{}
	for n, edges := range byNode {
		slices.SortStableFunc(edges, func(x, y *edge) int { return cmp.Compare(towards[x], towards[y]) })
		card := a.box(p.cards[n])
		gap := min(24, (card.width-16)/float64(len(edges)))
		for i, e := range edges {
			ports[e] = card.x + gap*(float64(i)-float64(len(edges)-1)/2)
		}
	}
	return ports
}

// straighten drops the points in the middle of a straight stretch.
func straighten(points []point) []point {
	var kept []point
	for i, at := range points {
		if i == 0 || i == len(points)-1 || points[i-1].x != at.x || points[i+1].x != at.x {
			kept = append(kept, at)
		}
	}
	return slices.Compact(kept)
}

func (r route) moved(by point) route {
	by, points := axis(r.downwards).point(by), slices.Clone(r.points)
	for i := range points {
		points[i].x += by.x
		points[i].y += by.y
	}
	r.points = points
	return r
}

func (r route) at(x, y float64) string {
	p := axis(r.downwards).point(point{x, y})
	return fmt.Sprintf("%.0f %.0f", p.x, p.y)
}

// curve is the route as SVG path data.
func (r route) curve() string {
	var out strings.Builder
	out.WriteString("M" + r.at(r.points[0].x, r.points[0].y))
	for i, to := range r.points[1:] {
		if from := r.points[i]; from.x == to.x {
			out.WriteString("L" + r.at(to.x, to.y))
		} else {
			middle := (from.y + to.y) / 2
			out.WriteString("C" + r.at(from.x, middle) + " " + r.at(to.x, middle) + " " + r.at(to.x, to.y))
		}
	}
	return out.String()
}

func (r route) arrowhead() string {
	end := r.points[len(r.points)-1]
	return "M" + r.at(end.x-arrowHalfWidth, end.y) + "L" + r.at(end.x+arrowHalfWidth, end.y) + "L" + r.at(end.x, end.y+arrowLength-1) + "Z"
}
