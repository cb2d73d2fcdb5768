package export

import (
	"bytes"
	"encoding/json"
	"slices"
)

const jsonVersion = 1

type jsonGraph struct {
	Version     int        `json:"version"`
	Environment string     `json:"environment"`
	Nodes       []jsonNode `json:"nodes"`
	Edges       []jsonEdge `json:"edges"`
	Links       []Link     `json:"links,omitempty"`
}

type jsonNode struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Status is the action in a plan, or the live health.
	Status string `json:"status,omitempty"`
}

type jsonEdge struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Fields are those of the dependent that the edge feeds.
	Fields []string   `json:"fields"`
	Flows  []jsonFlow `json:"flows"`
}

type jsonFlow struct {
	Source string `json:"source"`
	Field  string `json:"field"`
}

// writeJSON evaluates nothing, so its cost is linear in the size of the graph.
func writeJSON(out *bytes.Buffer, g *Graph) error {
	doc := jsonGraph{Version: jsonVersion, Environment: g.env.Name, Nodes: []jsonNode{}, Edges: []jsonEdge{}, Links: g.links}
	for _, n := range g.nodes {
		doc.Nodes = append(doc.Nodes, jsonNode{Name: n.name, Kind: n.kind, Status: n.mark})
	}
	for _, e := range g.edges {
		item := jsonEdge{From: e.from.name, To: e.to.name, Fields: []string{}, Flows: []jsonFlow{}}
		for _, flow := range e.flows {
			field := flow.Field.String()
			item.Fields = append(item.Fields, field)
			item.Flows = append(item.Flows, jsonFlow{Source: flow.Source.String(), Field: field})
		}
		slices.Sort(item.Fields)
		item.Fields, item.Flows = slices.Compact(item.Fields), slices.Compact(item.Flows)
		doc.Edges = append(doc.Edges, item)
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(doc)
}
