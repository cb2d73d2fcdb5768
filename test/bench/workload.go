package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const variables = `variable "name" { type = string }

variable "note" {
  type    = string
  default = ""
}

variable "upstream" {
  type    = list(string)
  default = []
}
`

// plainModule needs no provider, so that what is measured is orchestration. Its output
// is unknown until it is applied, and does not depend on the note.
const plainModule = variables + `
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

// files maps names below a directory to their text.
type files map[string]string

// A workload is a graph whose nodes are all one module, in each contender's own form.
type workload struct {
	graph
	module files
	round  int
}

func plain(g graph) workload { return workload{graph: g, module: files{"main.tf": plainModule}} }

// addModule replaces OWNER, so that contenders and rounds can share an account.
func (w workload) addModule(all files, dir, contender string) {
	for name, text := range w.module {
		all[dir+"/"+name] = strings.ReplaceAll(text, "OWNER", fmt.Sprintf("%s-%d", contender, w.round))
	}
}

func (w workload) ours(note string) files {
	var env strings.Builder
	env.WriteString("name: \"bench\"\n")
	for i := range w.graph {
		fmt.Fprintf(&env, "nodes: n%d: {kind: \"terraform\", source: \"./unit\", vars: {name: \"n%[1]d\", upstream: [%s]",
			i, strings.Join(w.each(i, "nodes.n%d.outputs.token"), ", "))
		if w.noteOf(i, note) != "" {
			fmt.Fprintf(&env, ", note: %q", note)
		}
		env.WriteString("}}\n")
	}
	all := files{"env.cue": env.String()}
	w.addModule(all, "unit", "ours")
	return all
}

func (w workload) terragrunt(note string) files {
	all := files{}
	for i := range w.graph {
		w.addModule(all, fmt.Sprintf("n%d", i), "terragrunt")
		all[fmt.Sprintf("n%d/terragrunt.hcl", i)] = fmt.Sprintf("%sinputs = {\n  name = \"n%d\"\n  note = %q\n  upstream = [%s]\n}\n",
			strings.Join(w.each(i, "dependency \"n%d\" {\n  config_path = \"../n%[1]d\"\n}\n"), ""),
			i, w.noteOf(i, note), strings.Join(w.each(i, "dependency.n%d.outputs.token"), ", "))
	}
	return all
}

// bare writes every node's inputs beforehand, so that no call fetches outputs.
func (w workload) bare() files {
	all, tokens := files{}, w.tokens()
	for i := range w.graph {
		var upstream []string
		for _, j := range w.graph[i] {
			upstream = append(upstream, `"`+tokens[j]+`"`)
		}
		w.addModule(all, fmt.Sprintf("n%d", i), "bare")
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
