package analysis

import (
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/literal"
	"golang.org/x/text/unicode/norm"
)

type labelClass uint8

const (
	regular labelClass = iota
	element
	definition
	hidden
	// wildcard stands for every member whose name is not known.
	wildcard
)

// A Label names a child of a vertex.
type Label struct {
	Name  string
	class labelClass
	// pkg qualifies a name that starts with an underscore.
	pkg *build.Instance
}

// Field returns the label of a regular field.
func Field(name string) Label { return Label{Name: name} }

// Element returns the label of a list element, whose index is written in decimal.
func Element(index string) Label { return Label{Name: index, class: element} }

// IsField reports whether l is that of a regular field.
func (l Label) IsField() bool { return l.class == regular }

func (l Label) isData() bool { return l.class <= element }

func identLabel(name string, pkg *build.Instance) Label {
	switch {
	case strings.HasPrefix(name, "_#"):
		return Label{name, definition, pkg}
	case strings.HasPrefix(name, "#"):
		return Label{Name: name, class: definition}
	case strings.HasPrefix(name, "_"):
		return Label{name, hidden, pkg}
	}
	return Field(name)
}

// pathLabel reads one step of the path of an error.
func pathLabel(text string, pkg *build.Instance) Label {
	if name, err := strconv.Unquote(text); err == nil {
		return Field(name)
	}
	if _, err := strconv.Atoi(text); err == nil {
		return Element(text)
	}
	return identLabel(text, pkg)
}

// staticLabel returns a label that is written out, and not computed or a pattern.
func staticLabel(l ast.Label, pkg *build.Instance) (Label, bool) {
	switch x := labelExpr(l).(type) {
	case *ast.Ident:
		return identLabel(x.Name, pkg), true
	case *ast.BasicLit:
		if name, err := literal.Unquote(x.Value); err == nil {
			return Field(norm.NFC.String(name)), true
		}
		return Field(x.Value), true
	}
	return Label{}, false
}
