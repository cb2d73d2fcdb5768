package kinds

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/exchange"
	"github.com/orchestrate/orchestrate/internal/export"
	"github.com/orchestrate/orchestrate/nodes"
)

// readersTimeout is short, since a graph must come out without credentials or a network too.
const readersTimeout = 3 * time.Second

// Links returns what an environment's imports read, and who has registered with its exports.
// The error says why some of those readers are left out.
func Links(ctx context.Context, env *graph.Env) (links []export.Link, err error) {
	ctx, cancel := context.WithTimeout(ctx, readersTimeout)
	defer cancel()
	var client exchange.Client
	for _, node := range env.Nodes {
		if node.Kind != "import" && node.Kind != "export" {
			continue
		}
		inputs, _ := env.Inputs(node.Name, graph.Known{}) // A node that does not validate is still drawn.
		if node.Kind == "import" {
			links = append(links, export.Link{Node: node.Name, From: sourceOf(inputs), Values: names(node.Wanted)})
			continue
		}
		if err != nil {
			continue
		}
		address := exchange.Address{Environment: env.Name, Export: exchange.NameOf(node.Name, inputs), State: env.State.URL}
		var readers []exchange.Reader
		var place exchange.Place
		if place, err = client.Open(ctx, env.Dir, address); err == nil {
			readers, err = place.Readers(ctx)
		}
		for _, reader := range readers {
			links = append(links, export.Link{Node: node.Name, To: reader.Environment, Reader: reader.Node, Values: names(reader.Uses)})
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the state store did not answer in %s", readersTimeout)
	}
	return links, err
}

// sourceOf says in a few words what an import reads, as far as that is known.
func sourceOf(inputs nodes.Values) string {
	text := func(path ...string) string {
		value, _ := inputs.Get(append([]string{"from"}, path...)...)
		if text, known := value.(string); known {
			return text
		}
		return "?"
	}
	if backends := data.Fields(inputs, "from", "terraform", "backend"); len(backends) > 0 {
		return "Terraform's " + backends[0] + " backend"
	}
	if len(data.Fields(inputs, "from", "kubernetes")) > 0 {
		return text("kubernetes", "kind") + " " + text("kubernetes", "name")
	}
	return text("environment") + "/" + text("export")
}

func names(paths []nodes.Path) []string {
	var all []string
	for _, path := range paths {
		if len(path) > 0 {
			all = append(all, path.String())
		}
	}
	return append([]string{}, data.Union(all)...)
}
