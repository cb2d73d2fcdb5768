package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	largestOutputs = 8 << 20
	quotedLines    = 20
)

// run runs one of the node's command lines. For `up` it returns the outputs.
func (n *node) run(ctx context.Context, field string) (outputs map[string]any, err error) {
	s, err := n.openScratch(ctx, field != checkField)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	words := n.line(field)
	if s.root != n.req.Dir {
		words = n.inCopy(words, s.root)
	}
	program, err := n.findProgram(field, words[0], s.cwd, s.env)
	if err != nil {
		return nil, err
	}
	if field != checkField {
		n.req.Progress("running " + proc.ShellLine(n.line(field)...))
	}
	// A secret that the program makes is known, and can be masked, only once it has ended.
	said := &transcript{log: n.req.Log, withheld: field == upField && len(n.SecretOutputs) > 0}
	failure := proc.Run(ctx, proc.Command{
		Path: program, Args: words[1:], Dir: s.cwd, Env: s.env, Lock: s.lock,
		Stdout: proc.Lines(said.add), Stderr: proc.Lines(said.add),
	})
	if field == upField {
		outputs, err = n.readOutputs(s.file("outputs"))
	}
	// A program that wrote no outputs and failed is taken to have made no secret, so that its error can be shown.
	if said.withheld && err != nil && (failure == nil || localfs.Exists(s.file("outputs"))) {
		said.lines = []string{"(what it printed is withheld, since its secret outputs could not be read)"}
	}
	if said.flush(); failure != nil {
		return nil, fmt.Errorf("%s failed: %w%s", field, failure, said.end())
	}
	return outputs, err
}

// readOutputs makes the secret ones known. Its errors quote nothing of the file.
func (n *node) readOutputs(name string) (map[string]any, error) {
	text, err := localfs.ReadFile(name, largestOutputs)
	if err == nil {
		text, err = io.ReadAll(data.Decoded(bytes.NewReader(text)))
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}")
	} else if err != nil {
		return nil, fmt.Errorf("it ran, but $ORCHESTRATE_OUTPUTS cannot be read: %w", err)
	}
	var outputs map[string]any
	if !json.Valid(text) || data.Unmarshal(text, &outputs) != nil || outputs == nil {
		return nil, errors.New(`it ran, but what it wrote to $ORCHESTRATE_OUTPUTS is not one JSON object, such as {"version": 7}`)
	}
	for _, name := range n.SecretOutputs {
		if _, found := outputs[name]; !found {
			return nil, nodes.Refuse(nodes.Path{"secretOutputs"}, "it ran, but wrote no output %q, which secretOutputs names", name)
		}
		data.Leaves(nil, outputs[name], func(_ nodes.Path, leaf any) {
			switch leaf.(type) {
			case string, json.Number:
				n.req.Conceal(fmt.Sprint(leaf))
			}
		})
	}
	return outputs, nil
}

// A transcript takes a program's output to the log, and keeps the end of it.
type transcript struct {
	log      io.Writer
	withheld bool
	lines    []string
}

func (t *transcript) add(line string) {
	if t.lines = append(t.lines, line); !t.withheld {
		_, _ = fmt.Fprintln(t.log, line) // A full disk must not stop the program.
		t.lines = t.lines[max(0, len(t.lines)-quotedLines):]
	}
}

func (t *transcript) flush() {
	lines := t.lines
	if t.withheld {
		t.withheld, t.lines = false, nil
		for _, line := range lines {
			t.add(line)
		}
	}
}

func (t *transcript) end() string {
	if len(t.lines) == 0 {
		return ""
	}
	return "\n" + strings.Join(t.lines, "\n")
}
