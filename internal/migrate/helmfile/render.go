package helmfile

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

const templateExtension = ".gotmpl"

// A renderer executes one template.
type renderer struct {
	*reader
	// dir is where the template's relative paths start.
	dir string
	// at is the action that is being executed.
	at       migrate.Position
	depth    int
	template *template.Template
	output   strings.Builder
	// origins has, in order, where each stretch of the output came from.
	origins []origin
	// lastEnv is the latest call of env in this action, for a `default` that follows it.
	lastEnv struct{ name, result string }
}

type origin struct {
	offset int
	at     migrate.Position
	// literal is set for text, whose lines are those of the template.
	literal bool
}

// render executes a template that starts at a position.
func (r *reader) render(dir string, start migrate.Position, text string, data any) (document, error) {
	return (&renderer{reader: r, dir: dir}).run(start, text, data)
}

func (r *renderer) run(start migrate.Position, text string, data any) (document, error) {
	if r.depth > deepest {
		return document{}, errEndless
	}
	if !strings.Contains(text, "{{") {
		return plainDocument(start, r.marks.renumber(text, func(*mark) {})), nil
	}
	r.at = start
	if err := r.parse(start, text); err != nil {
		return document{}, templateError(start, err)
	}
	if err := r.template.Execute(&r.output, data); err != nil {
		return document{}, templateError(r.at, err)
	}
	output := r.output.String()
	starts := []int{0}
	for line := range strings.Lines(output) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	return document{r.marks.renumber(output, func(*mark) {}), func(line int) migrate.Position {
		offset, at := starts[min(max(line, 1), len(starts))-1], start
		if i, _ := slices.BinarySearchFunc(r.origins, offset+1, func(o origin, offset int) int { return o.offset - offset }); i > 0 {
			if at = r.origins[i-1].at; r.origins[i-1].literal {
				at.Line += strings.Count(output[r.origins[i-1].offset:offset], "\n")
			}
		}
		return at
	}}, nil
}

// parse also reads the helpers beside the template, and instruments them all.
func (r *renderer) parse(start migrate.Position, text string) error {
	r.template = template.New(start.File).Option("missingkey=error").Funcs(r.functions())
	texts := map[string]string{}
	helpers, _ := glob(r.dir, "_*.tpl")
	for _, name := range helpers {
		helper, err := migrate.ReadText(name)
		if texts[name] = string(helper); err == nil {
			_, err = r.template.New(name).Parse(texts[name])
		}
		if err != nil {
			return err
		}
	}
	// A comment pads the text, so that its lines are those of its file.
	texts[start.File] = "{{/*" + strings.Repeat("\n", max(start.Line-1, 0)) + "*/}}" + text
	if _, err := r.template.Parse(texts[start.File]); err != nil {
		return err
	}
	for _, one := range r.template.Templates() {
		if one.Tree != nil {
			instrumenter{one.ParseName, texts[one.ParseName]}.list(one.Root)
		}
	}
	return nil
}

// step is called before each text and action.
func (r *renderer) step(file string, line int, literal bool) string {
	r.at, r.lastEnv.name = migrate.Position{File: file, Line: line}, ""
	r.origins = append(r.origins, origin{r.output.Len(), r.at, literal})
	return ""
}

var templatePlace = regexp.MustCompile(`(?s)^template: (.*?):(\d+)(?::\d+)?: (?:executing ".*?" )?(.*)`)

func templateError(at migrate.Position, err error) error {
	cause := err.Error()
	if match := templatePlace.FindStringSubmatch(cause); match != nil {
		at.File, cause = match[1], match[3]
		_, _ = fmt.Sscan(match[2], &at.Line)
	}
	cause = tokenPattern.ReplaceAllString(strings.NewReplacer("_settle ", "", "_printedEnv", "env").Replace(cause), "…")
	return &located{at, "the template fails: " + cause}
}

// A located is an error that can also be listed as a todo.
type located struct {
	at   migrate.Position
	text string
}

func (l *located) Error() string { return l.at.String() + ": " + l.text }

// An instrumenter adds calls to a parsed template: _step, which tracks lines, and _settle
// and _test wherever the template language itself would look into a token.
type instrumenter struct{ file, text string }

func command(name string, args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: append([]parse.Node{parse.NewIdentifier(name)}, args...)}
}

func pipeline(commands ...*parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Cmds: commands}
}

func (in instrumenter) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	var nodes []parse.Node
	for _, n := range list.Nodes {
		line := 1 + strings.Count(in.text[:n.Position()], "\n")
		nodes = append(nodes, &parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipeline(command("_step",
			&parse.StringNode{NodeType: parse.NodeString, Text: in.file},
			&parse.NumberNode{NodeType: parse.NodeNumber, IsInt: true, Int64: int64(line)},
			&parse.BoolNode{NodeType: parse.NodeBool, True: n.Type() == parse.NodeText},
		))}, n)
		switch n := n.(type) {
		case *parse.ActionNode:
			in.action(n.Pipe)
		case *parse.TemplateNode:
			in.pipe(n.Pipe)
		case *parse.IfNode:
			in.branch(&n.BranchNode)
		case *parse.WithNode:
			in.branch(&n.BranchNode)
		case *parse.RangeNode:
			in.branch(&n.BranchNode)
		}
	}
	list.Nodes = nodes
}

func (in instrumenter) branch(b *parse.BranchNode) {
	if in.pipe(b.Pipe); b.NodeType != parse.NodeRange {
		b.Pipe.Cmds = append(b.Pipe.Cmds, command("_test"))
	}
	in.list(b.List)
	in.list(b.ElseList)
}

func functionOf(c *parse.CommandNode) string {
	if name, ok := c.Args[0].(*parse.IdentifierNode); ok {
		return name.Ident
	}
	return ""
}

// action tells a variable that is only printed from one whose emptiness may decide something.
func (in instrumenter) action(p *parse.PipeNode) {
	decides := func(c *parse.CommandNode) bool { return !slices.Contains([]string{"quote", "squote"}, functionOf(c)) }
	if in.pipe(p); len(p.Decl) == 0 && functionOf(p.Cmds[0]) == "env" && !slices.ContainsFunc(p.Cmds[1:], decides) {
		p.Cmds[0].Args[0] = parse.NewIdentifier("_printedEnv")
	}
}

func (in instrumenter) pipe(p *parse.PipeNode) {
	if p == nil {
		return
	}
	var commands []*parse.CommandNode
	for _, c := range p.Cmds {
		compares := slices.Contains(strings.Fields("eq ne lt le gt ge len index slice html js urlquery"), functionOf(c))
		for i, arg := range c.Args {
			if chain, ok := arg.(*parse.ChainNode); ok {
				arg = chain.Node
			}
			if inner, ok := arg.(*parse.PipeNode); ok {
				in.pipe(inner)
			}
			if compares && i > 0 && arg.Type() != parse.NodeNil {
				c.Args[i] = pipeline(command("_settle", c.Args[i]))
			}
		}
		if compares && len(commands) > 0 {
			commands = append(commands, command("_settle"))
		}
		commands = append(commands, c)
	}
	p.Cmds = commands
}

// renderFile renders a file if its name says that it is a template.
func (r *reader) renderFile(name string, data any) (document, error) {
	start := migrate.Position{File: name, Line: 1}
	text, err := migrate.ReadText(name)
	if err != nil {
		return document{}, &located{migrate.Position{File: name}, fmt.Sprint("it cannot be read: ", migrate.Cause(err))}
	}
	if filepath.Ext(name) != templateExtension {
		return plainDocument(start, string(text)), nil
	}
	return r.render(filepath.Dir(name), start, string(text), data)
}
