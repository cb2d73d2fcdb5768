package ui

import (
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/nodes"
)

func TestDocumentInAStringIsCompared(t *testing.T) {
	for name, c := range map[string]struct{ from, to, want string }{
		"a policy": {
			`{"Statement":[{"Action":["a","c"],"Resource":"x"},{"Effect":"Allow"}],"Id":1}`,
			`{"Id":1,"Statement":[{"Action":["a","b","c"],"Resource":"*"},{"Effect":"Allow"}]}`,
			`~ v: (JSON); + Statement.0.Action.1: "b"; ~ Statement.0.Resource: "x" → "*"`,
		},
		"only layout":      {`{"a":1,"b":2}`, "{\n  \"b\": 2, \"a\": 1\n}", "~ v: (JSON, the same but for its layout)"},
		"digits":           {`{"n":9007199254740993}`, `{"n":9007199254740992}`, "~ v: (JSON); ~ n: 9007199254740993 → 9007199254740992"},
		"one in another":   {`{"p":"{\"a\":1}"}`, `{"p":"{\"a\":2}"}`, "~ v: (JSON); ~ p: (JSON); ~ a: 1 → 2"},
		"a control code":   {`{"a":""}`, `{"\u001b[2J":"\u009b"}`, `~ v: (JSON); + "\x1b[2J": "\u009b"; - a: ""`},
		"YAML":             {"a:\n  b: 1\n  c: [x]\n", "a:\r\n  c: [x]\r\n  b: 2\r\n", "~ v: (YAML); ~ a.b: 1 → 2"},
		"spelling":         {"a: 1.1\nb: 1\nc: on\n", "a: 1.10\nb: '1'\nc: 'on'\n", `~ v: (YAML); ~ a: 1.1 → 1.10; ~ b: 1 → "1"; ~ c: "!!bool on" → "on"`},
		"a tag":            {"a: !Ref x\nb: 1\n", "a: !Sub x\nb: 1\n", `~ v: (YAML); ~ a: "!Ref x" → "!Sub x"`},
		"documents":        {"a: 1\n---\nb: 1\n", "a: 1\n---\nb: 2\n---\n", "~ v: (YAML); ~ 1.b: 1 → 2"},
		"a comment too":    {"#cloud-config\na: 1\n", "#cloud-boothook\na: 2\n", "~ v; - #cloud-config; - a: 1; + #cloud-boothook; + a: 2"},
		"a repeated key":   {"a: 1\na: 2\n", "a: 3\na: 2\n", "~ v; - a: 1; + a: 3; a: 2"},
		"a key twice":      {`{"a":1,"a":2}`, `{"a":3,"a":2}`, `~ v: "{\"a\":1,\"a\":2}" → "{\"a\":3,\"a\":2}"`},
		"only YAML layout": {"a: 1\nb: 2\n", "a:  1\nb: 2\n", "~ v; - a: 1; + a:  1; b: 2"},
		"a sentence":       {"note: x", "note: y", `~ v: "note: x" → "note: y"`},
	} {
		var got []string
		for _, r := range changeRows(nodes.Change{Path: "v", Op: nodes.Modify, From: c.from, To: c.to}, 0, false, Verbose) {
			got = append(got, strings.TrimSpace(r.mark.sign+" "+r.text))
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestNewDocumentGetsItsLines(t *testing.T) {
	policy := `{"Resource":["` + strings.Repeat(`arn:aws:s3:::bucket","`, 8) + `last"]}`
	if rows := changeRows(nodes.Change{Path: "v", Op: nodes.Add, To: policy}, 0, false, Verbose); len(rows) != 14 {
		t.Errorf("got %+v", rows)
	}
	if rows := changeRows(nodes.Change{Path: "v", From: `{"a":1}`, To: `{"a":2}`}, 0, true, Verbose); len(rows) != 1 || rows[0].text != "v: (secret)" {
		t.Errorf("a secret gives %+v", rows)
	}
}
