package main

import (
	"crypto/sha1" // It repeats what the module computes, and protects nothing.
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A graph lists, for each node, the earlier nodes that it needs.
type graph [][]int

func shapes() []string { return []string{"chain", "fan", "layered"} }

// newGraph makes a chain, a fan from the first node, or up to ten layers in which
// each node needs three of the layer above.
func newGraph(shape string, size int) graph {
	g := make(graph, size)
	width, random := max(3, size/10), rand.New(rand.NewPCG(1, 1)) // Every run must get the same graph.
	for i := 1; i < size; i++ {
		switch {
		case shape == "chain":
			g[i] = []int{i - 1}
		case shape == "fan":
			g[i] = []int{0}
		case i >= width:
			for _, column := range slices.Sorted(slices.Values(random.Perm(width)[:3])) {
				g[i] = append(g[i], (i/width-1)*width+column)
			}
		}
	}
	return g
}

// each formats every node that node i needs.
func (g graph) each(i int, format string) []string {
	var texts []string
	for _, upstream := range g[i] {
		texts = append(texts, fmt.Sprintf(format, upstream))
	}
	return texts
}

// noteOf gives the note to the last node, which is a leaf in every shape.
func (g graph) noteOf(i int, note string) string {
	if i == len(g)-1 {
		return note
	}
	return ""
}

// tokens are the nodes' outputs once they are applied.
func (g graph) tokens() []string {
	tokens := make([]string, len(g))
	for i := range g {
		parts := []string{fmt.Sprintf("n%d", i)}
		for _, upstream := range g[i] {
			parts = append(parts, tokens[upstream])
		}
		sum := sha1.Sum([]byte(strings.Join(parts, ",")))
		tokens[i] = hex.EncodeToString(sum[:])
	}
	return tokens
}
