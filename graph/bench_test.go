package graph_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
)

// largeEnv writes a graph of the given shape. CUE generates the nodes of the first two.
func largeEnv(shape string, count int) string {
	var out strings.Builder
	switch shape {
	case "generated":
		return fmt.Sprintf(`import "list"
name: "bench"
for i in list.Range(0, %d, 1) {
	nodes: "n\(i)": {kind: "terraform", source: "./unit", if i > 0 {vars: up: "x-\(nodes["n\(i-1)"].outputs.uri)"}}
}`, count)
	case "stacks":
		return fmt.Sprintf(`import "list"
name: "bench"
#Stack: {
	region: string
	db: {kind: "terraform", source: "./unit", outputs: url: "pg://\(outputs.uri)/\(region)"}
	app: {kind: "terraform", source: "./unit", vars: url: db.outputs.url}
}
for i in list.Range(0, %d, 1) let stack = #Stack & {region: "r\(i)"} {
	nodes: {"db\(i)": stack.db, "app\(i)": stack.app}
}`, count/2)
	case "derived":
		return derivedChain(`"\(URI)"`, `"\(PREV)"`, count)
	}
	out.WriteString("name: \"bench\"\n")
	width, random := max(3, count/10), rand.New(rand.NewPCG(1, 1))
	for i := range count {
		var refs []string
		refer := func(j int) { refs = append(refs, fmt.Sprintf(`"x-\(nodes.n%d.outputs.uri)"`, j)) }
		switch {
		case shape == "chain" && i > 0:
			refer(i - 1)
		case shape == "fan" && i > 0:
			refer(0)
		case shape == "layered" && i >= width:
			for range 3 {
				refer((i/width-1)*width + random.IntN(width))
			}
		}
		fmt.Fprintf(&out, "nodes: n%d: {kind: \"terraform\", source: \"./unit\", vars: {name: \"n%d\", upstream: [%s]}}\n", i, i, strings.Join(refs, ", "))
	}
	return out.String()
}

func eachSize(b *testing.B, run func(b *testing.B)) {
	b.Helper()
	for _, shape := range []string{"chain", "fan", "layered", "generated", "stacks", "derived"} {
		for _, count := range []int{100, 1_000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", shape, count), func(b *testing.B) {
				write(b, "env.cue", largeEnv(shape, count))
				b.ReportAllocs()
				for b.Loop() {
					run(b)
				}
			})
		}
	}
}

// BenchmarkValidate loads a graph and evaluates every node with no outputs.
func BenchmarkValidate(b *testing.B) {
	eachSize(b, func(b *testing.B) {
		if _, err := validate("env.cue"); err != nil {
			b.Fatal(err)
		}
	})
}

// BenchmarkWalk loads a graph and evaluates every node with outputs, four at a time.
func BenchmarkWalk(b *testing.B) {
	eachSize(b, func(b *testing.B) {
		env, err := graph.Load("env.cue", graph.Options{})
		if err != nil {
			b.Fatal(err)
		}
		names := make(chan string)
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				for name := range names {
					if _, err := env.Inputs(name, graph.Known{Outputs: unitOutputs}); err != nil {
						b.Error(err)
					}
				}
			})
		}
		for _, n := range env.Nodes {
			names <- n.Name
		}
		close(names)
		workers.Wait()
	})
}

// BenchmarkConfirm checks every node of an environment of ordinary size.
func BenchmarkConfirm(b *testing.B) {
	for _, shape := range []string{"layered", "stacks", "derived"} {
		b.Run(shape, func(b *testing.B) {
			env := load(b, largeEnv(shape, 200))
			for b.Loop() {
				for _, n := range env.Nodes {
					if err := env.Confirm(n.Name, graph.Known{Outputs: unitOutputs}); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
