package main

import (
	"crypto/sha1" // It repeats what the module computes, and protects nothing.
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// unit needs no provider, so that what is measured is orchestration. Its output
// is unknown until it is applied, and does not depend on the note.
const unit = `variable "name" { type = string }

variable "note" {
  type    = string
  default = ""
}

variable "upstream" {
  type    = list(string)
  default = []
}

resource "terraform_data" "this" {
  input = { name = var.name, note = var.note, upstream = var.upstream }
}

locals {
  stored = terraform_data.this.output
}

output "token" {
  value = sha1(join(",", concat([local.stored.name], local.stored.upstream)))
}
`

// A graph lists, for each node, the earlier nodes that it needs.
type graph [][]int

func shapes() []string { return []string{"chain", "fan", "layered"} }

// newGraph makes a chain, a fan from the first node, or ten layers in which each
// node needs three of the layer above.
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

// files maps names below a directory to their text.
type files map[string]string

func (g graph) ours(note string) files {
	var env strings.Builder
	env.WriteString("name: \"bench\"\n")
	for i := range g {
		fmt.Fprintf(&env, "nodes: n%d: {kind: \"terraform\", source: \"./unit\", vars: {name: \"n%[1]d\", upstream: [%s]",
			i, strings.Join(g.each(i, "nodes.n%d.outputs.token"), ", "))
		if g.noteOf(i, note) != "" {
			fmt.Fprintf(&env, ", note: %q", note)
		}
		env.WriteString("}}\n")
	}
	return files{"env.cue": env.String(), "unit/main.tf": unit}
}

func (g graph) terragrunt(note string) files {
	all := files{}
	for i := range g {
		all[fmt.Sprintf("n%d/main.tf", i)] = unit
		all[fmt.Sprintf("n%d/terragrunt.hcl", i)] = fmt.Sprintf("%sinputs = {\n  name = \"n%d\"\n  note = %q\n  upstream = [%s]\n}\n",
			strings.Join(g.each(i, "dependency \"n%d\" {\n  config_path = \"../n%[1]d\"\n}\n"), ""),
			i, g.noteOf(i, note), strings.Join(g.each(i, "dependency.n%d.outputs.token"), ", "))
	}
	return all
}

// bare writes every node's inputs beforehand, so that no call fetches outputs.
func (g graph) bare() files {
	all, tokens := files{}, g.tokens()
	for i := range g {
		var upstream []string
		for _, j := range g[i] {
			upstream = append(upstream, `"`+tokens[j]+`"`)
		}
		all[fmt.Sprintf("n%d/main.tf", i)] = unit
		all[fmt.Sprintf("n%d/terraform.tfvars", i)] = fmt.Sprintf("name = \"n%d\"\nupstream = [%s]\n", i, strings.Join(upstream, ", "))
	}
	return all
}

// write leaves files that are already right untouched, as an editor would.
func (f files) write(dir string) error {
	for name, text := range f {
		name = filepath.Join(dir, name)
		if old, err := os.ReadFile(name); err == nil && string(old) == text {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		mode := os.FileMode(0o600)
		if strings.HasPrefix(text, "#!") {
			mode = 0o700
		}
		if err := os.WriteFile(name, []byte(text), mode); err != nil {
			return err
		}
	}
	return nil
}
