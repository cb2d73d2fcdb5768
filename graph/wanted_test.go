package graph_test

import (
	"strings"
	"testing"
)

func TestTestedOutputsAreOptional(t *testing.T) {
	for _, c := range []struct{ vars, wanted, optional string }{
		{`if @.x != _|_ {X: 1}`, "x", "x"},
		{`if @.x != _|_ {X: {deep: @.x}}`, "x", "x"},
		{`X: [if @.x == _|_ {"none"}, @.x][0]`, "x", "x"},
		{`if @.x != _|_ {X: @.x.y}`, "x x.y", "x"},
		{`if @.x.y != _|_ {X: @.x}`, "x x.y", "x x.y"},
		{`if @.x != _|_ {X: @.y}`, "x y", "x"},
		{`if @.x != _|_ {X: 1}, Y: @.x`, "x", ""},
		{`if @.x != _|_ {X: 1}, Y: @.x.y`, "x x.y", ""},
		{`if @.x.y != _|_ {X: 1}, Y: @.x`, "x x.y", "x.y"},
		{`X: *@.x | "default"`, "x", ""},
	} {
		t.Run(c.vars, func(t *testing.T) {
			a := load(t, prelude+"nodes: b: vars: {"+strings.ReplaceAll(c.vars, "@", "nodes.a.outputs")+"}").Node("a")
			equal(t, "wanted", paths(a.Wanted), c.wanted)
			equal(t, "optional", paths(a.Optional), c.optional)
		})
	}
}
