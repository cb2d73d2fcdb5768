package export

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"strings"

	"github.com/orchestrate/orchestrate/internal/ui"
)

// Text is set in a monospaced font, whose widths are known without the font.
const (
	fontFamily = "ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', 'Liberation Mono', monospace"
	cellWidth  = 0.605 // of the font's size

	nameSize, smallSize = 14, 11
	lineHeight          = 14
	cardHeight          = 48
	textInset           = 46
	longestText         = 44 // cells
	mostLabelLines      = 3
)

func writeSVG(out *bytes.Buffer, g *Graph) error {
	g.findClusters()
	l, err := layOut(g)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" font-family="%[3]s">`+"\n",
		l.width, l.height, fontFamily)
	fmt.Fprintf(out, "<title>%s</title>\n", markup(g.env.Name))
	fmt.Fprintf(out, `<rect class="paper" width="100%%" height="100%%" rx="8" fill="%s"/>`+"\n", paperColor)
	out.WriteString("<g id=\"scene\">\n")
	for _, f := range l.frames {
		drawCluster(out, f.cluster, f.box)
	}
	for _, e := range g.edges {
		drawEdge(out, e, l.routes[e])
	}
	for _, e := range g.edges {
		drawLabel(out, e, l.routes[e].label)
	}
	for _, f := range l.frames {
		drawClusterName(out, f.cluster, f.box)
	}
	for _, n := range g.nodes {
		drawCard(out, n, l.cards[n])
	}
	out.WriteString("</g>\n</svg>\n")
	return nil
}

func markup(text string) string { return html.EscapeString(ui.Line(text)) }

// fit shortens text for a picture. The whole of it is in a tooltip.
func fit(text string) string { return ui.Shorten(ui.Line(text), longestText) }

func textWidth(text string, size float64) float64 {
	return math.Ceil(float64(ui.Width(fit(text))) * size * cellWidth)
}

func cardSize(n *node) (width, height float64) {
	return textInset + max(textWidth(n.name, nameSize), textWidth(n.caption(), smallSize), 72) + 14, cardHeight
}

func labelLines(e *edge) []string {
	lines := e.label()
	if more := len(lines) - mostLabelLines + 1; more > 1 {
		lines = append(lines[:mostLabelLines-1], fmt.Sprintf("and %d more", more))
	}
	for i, line := range lines {
		lines[i] = fitFlow(line)
	}
	if e.stub {
		return append([]string{"from " + e.from.name}, lines...)
	}
	return lines
}

// fitFlow shortens "source → field" at the cost of the source, since the field says what the
// value is for: "objects.Service.web… → host".
func fitFlow(line string) string {
	line = ui.Line(line)
	at := strings.LastIndex(line, arrow)
	if at < 0 {
		return line
	}
	return ui.Shorten(line[:at], max(1, longestText-ui.Width(line[at:]))) + line[at:]
}

func labelSize(e *edge) (width, height float64) {
	lines := labelLines(e)
	for _, line := range lines {
		width = max(width, textWidth(line, smallSize))
	}
	return width + 10, float64(len(lines))*lineHeight + 4
}

func (b box) attributes() string {
	return fmt.Sprintf(`x="%.0f" y="%.0f" width="%.0f" height="%.0f"`, b.left(), b.top(), b.width, b.height)
}

func drawCluster(out *bytes.Buffer, c *cluster, b box) {
	fmt.Fprintf(out, `<rect class="cluster" %s rx="12" fill="%s" stroke="%s"><title>cluster %s</title></rect>`+"\n",
		b.attributes(), groupColor, borderColor, markup(c.name))
}

// drawClusterName puts the name on the cluster's upper border.
func drawClusterName(out *bytes.Buffer, c *cluster, b box) {
	name := ui.Shorten(fit("cluster "+c.name), int((b.width-32)/(smallSize*cellWidth)))
	width := textWidth(name, smallSize) + 14
	tab := box{point{b.left() + 10 + width/2, b.top()}, width, 18}
	fmt.Fprintf(out, `<g class="cluster"><rect %s rx="9" fill="%s"/><text x="%.0f" y="%.0f" font-size="%d" text-anchor="middle" fill="%s">%s</text></g>`+"\n",
		tab.attributes(), faintColor, tab.x, tab.y+4, smallSize, paperColor, markup(name))
}

func drawCard(out *bytes.Buffer, n *node, b box) {
	fill, border := n.colors()
	kind, x, y := kindLook(n.kind), b.left(), b.top()
	fmt.Fprintf(out, `<g class="node" id="%s" transform="translate(%.0f %.0f)"><title>%s</title>`, nodeID(n), x, y, markup(n.name))
	fmt.Fprintf(out, `<rect class="card" width="%.0f" height="%.0f" rx="8" fill="%s" stroke="%s" stroke-width="1.5"/>`, b.width, b.height, fill, border)
	fmt.Fprintf(out, `<rect x="10" y="10" width="28" height="28" rx="6" fill="%s"/>`, kind.color)
	fmt.Fprintf(out, `<path d="%s" transform="translate(16 16)" fill="none" stroke="%s" stroke-width="1.4" stroke-linejoin="round" stroke-linecap="round"/>`, kind.icon, paperColor)
	fmt.Fprintf(out, `<text x="%d" y="22" font-size="%d" font-weight="bold" fill="%s">%s</text>`, textInset, nameSize, inkColor, markup(fit(n.name)))
	fmt.Fprintf(out, `<text x="%d" y="37" font-size="%d" fill="%s">%s</text></g>`+"\n", textInset, smallSize, faintColor, markup(fit(n.caption())))
}

func drawEdge(out *bytes.Buffer, e *edge, r route) {
	dashes := ""
	if e.orderOnly() {
		dashes = ` stroke-dasharray="5 4"`
	}
	fmt.Fprintf(out, `<g class="edge" id="%s" stroke="%s" fill="%[2]s"><title>%s</title>`,
		edgeID(e), lineColor, markup(e.from.name+" to "+e.to.name+": "+strings.Join(e.label(), ", ")))
	fmt.Fprintf(out, `<path class="line" d="%s" fill="none" stroke-width="1.4"%s/><path d="%s"/></g>`+"\n", r.curve(), dashes, r.arrowhead())
}

func drawLabel(out *bytes.Buffer, e *edge, b box) {
	fmt.Fprintf(out, `<g class="label" id="%s-label" font-size="%d" text-anchor="middle" fill="%s"><rect %s rx="4" fill="%s" stroke="#e2e7ee"/>`,
		edgeID(e), smallSize, faintColor, b.attributes(), paperColor)
	for i, line := range labelLines(e) {
		weight := ""
		if e.stub && i == 0 {
			weight = ` font-weight="bold"`
		}
		fmt.Fprintf(out, `<text x="%.0f" y="%.0f"%s>%s</text>`, b.x, b.top()+float64(i+1)*lineHeight-1, weight, markup(fit(line)))
	}
	out.WriteString("</g>\n")
}
