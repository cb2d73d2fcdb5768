package export

import (
	"cmp"
	"fmt"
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

// connect turns ways into routes. An edge runs straight beside each row of cards
// and labels, and bends only in the gaps between rows, so it crosses no card.
func connect(ways []way, a axis) []route {
	depth := map[int]float64{}
	row := func(at point) int { return int(math.Round(at.y)) }
	for _, w := range ways {
		for _, b := range []box{a.box(w.from), a.box(w.to), a.box(w.label)} {
			depth[row(b.point)] = max(depth[row(b.point)], b.height/2)
		}
	}
	exits, entries := ports(ways, a, true), ports(ways, a, false)
	routes := make([]route, len(ways))
	for i, w := range ways {
		from, to := a.box(w.from), a.box(w.to)
		points := []point{{exits[i], from.y + from.height/2}, {exits[i], from.y + depth[row(from.point)]}}
		for _, at := range w.through {
			if at = a.point(at); depth[row(at)] > 0 {
				points = append(points, point{at.x, at.y - depth[row(at)]}, point{at.x, at.y + depth[row(at)]})
			}
		}
		points = append(points, point{entries[i], to.y - depth[row(to.point)] - arrowLength}, point{entries[i], to.top() - arrowLength})
		routes[i] = route{points: straighten(points), downwards: bool(a), label: w.label}
	}
	return routes
}

// ports spreads the ways that leave, or enter, each card along its side, in the
// order of where they go.
func ports(ways []way, a axis, leaving bool) []float64 {
	towards, byCard := make([]float64, len(ways)), map[box][]int{}
	for i, w := range ways {
		path := slices.Concat([]point{w.from.point}, w.through, []point{w.to.point})
		card, next := a.box(w.to), path[len(path)-2]
		if leaving {
			card, next = a.box(w.from), path[1]
		}
		towards[i], byCard[card] = a.point(next).x, append(byCard[card], i)
	}
	places := make([]float64, len(ways))
	for card, own := range byCard {
		slices.SortStableFunc(own, func(i, j int) int { return cmp.Compare(towards[i], towards[j]) })
		gap := min(24, (card.width-16)/float64(len(own)))
		for nth, i := range own {
			places[i] = card.x + gap*(float64(nth)-float64(len(own)-1)/2)
		}
	}
	return places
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
	r.label = r.label.moved(by)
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
