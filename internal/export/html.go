package export

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/ui"
)

//go:embed page
var pageFiles embed.FS

type pageNode struct {
	Name    string  `json:"name"`
	Kind    string  `json:"kind"`
	Color   string  `json:"color"`
	Cluster string  `json:"cluster,omitempty"`
	Status  string  `json:"status,omitempty"`
	Fill    string  `json:"fill"`
	Remark  string  `json:"remark,omitempty"`
	Inputs  []field `json:"inputs"`
	Outputs []field `json:"outputs"`
	// Problem says why the inputs could not be evaluated.
	Problem string `json:"problem,omitempty"`
}

type pageEdge struct {
	From      int  `json:"from"`
	To        int  `json:"to"`
	OrderOnly bool `json:"orderOnly,omitempty"`
}

type pageData struct {
	Nodes []pageNode `json:"nodes"`
	Edges []pageEdge `json:"edges"`
}

// writeHTML writes one page that holds all it needs. Its security policy lets it
// load nothing, and run no script but its own.
func writeHTML(out *bytes.Buffer, g *Graph) error {
	var picture bytes.Buffer
	if err := writeSVG(&picture, g); err != nil {
		return err
	}
	script, err := pageFiles.ReadFile("page/page.js")
	if err != nil {
		return err
	}
	style, err := pageFiles.ReadFile("page/page.css")
	if err != nil {
		return err
	}
	page, err := template.ParseFS(pageFiles, "page/page.html")
	if err != nil {
		return err
	}
	return page.Execute(out, map[string]any{
		"Name":    ui.Line(g.env.Name),
		"Policy":  fmt.Sprintf("default-src 'none'; img-src data:; script-src '%s'; style-src '%s'", digest(script), digest(style)),
		"Script":  template.JS(script),
		"Style":   template.CSS(style),
		"Picture": template.HTML(picture.String()), // writeSVG has escaped all text.
		"Data":    g.pageData(),
	})
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

func (g *Graph) pageData() pageData {
	page := pageData{Nodes: []pageNode{}, Edges: []pageEdge{}}
	feeds, credential := map[*node][]*edge{}, newCredentials()
	for _, e := range g.edges {
		page.Edges = append(page.Edges, pageEdge{e.from.index, e.to.index, e.orderOnly()})
		feeds[e.from] = append(feeds[e.from], e)
	}
	for _, n := range g.nodes {
		item := pageNode{Name: ui.Line(n.name), Kind: n.kind, Color: kindLook(n.kind).color, Status: n.badge(), Remark: ui.Clean(n.remark)}
		item.Fill, _ = n.colors()
		if n.cluster != nil {
			item.Cluster = ui.Line(n.cluster.name)
		}
		if n.declared == nil {
			item.Problem = "This node is no longer in the file."
		} else if inputs, err := g.env.Inputs(n.name, graph.Known{}); err != nil {
			item.Problem = "The inputs have an error. Run orchestrate validate."
		} else {
			item.Inputs, item.Outputs = inputFields(n, inputs, credential), g.outputFields(n, feeds[n], credential)
		}
		page.Nodes = append(page.Nodes, item)
	}
	return page
}
