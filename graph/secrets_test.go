package graph_test

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/internal/data"
)

func TestBinarySecretKeepsItsBytesOrIsRefused(t *testing.T) {
	const raw = "\x05\x02\x00\xff\xfe\x80'\\hunter2\xc3"
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for expr, want := range map[string]any{
		`base64.Encode(null, KEY)`:                      encode(raw),
		`"key=\(base64.Encode(null, KEY)), n=\(1+1)"`:   "key=" + encode(raw) + ", n=2",
		`base64.Encode(null, 'user:\(KEY)')`:            encode("user:" + raw),
		`{_key: KEY, out: hex.Encode(_key)}.out`:        hex.EncodeToString([]byte(raw)),
		`len(KEY)`:                                      len(raw),
		`KEY`:                                           nil,
		`{list: [*KEY | "none"]}`:                       nil,
		`"key=\(KEY)"`:                                  nil,
		`*"key=\(KEY)" | "none"`:                        nil,
		`base64.Encode(null, "user:\(KEY)")`:            nil,
		`base64.Encode(null, strings.TrimSpace(KEY))`:   nil,
		`[for k in [KEY] {hex.Encode(#"k=\#(k)"#)}][0]`: nil,
	} {
		t.Run(expr, func(t *testing.T) {
			env := load(t, `import ("encoding/base64", "encoding/hex", "strings")
_used: [base64.Encode(null, ""), hex.Encode(""), strings.ToUpper("")]
secrets: key: file: "app.keytab"
`+prelude+"nodes: b: vars: X: "+strings.ReplaceAll(expr, "KEY", "secrets.key.value"))
			got, err := env.Inputs("b", graph.Known{Secrets: map[string]string{"key": raw}})
			if want != nil {
				equal(t, "value", at(got, "vars", "X")+text(err), data.Text(want))
				equal(t, "secret", paths(got.Secret), "vars.X")
				return
			}
			const advice = "cannot be made from secrets.key.value, which is not UTF-8 text and would be altered; " +
				"encode it first, as in base64.Encode(null, secrets.key.value)"
			if !strings.HasPrefix(text(err), "env.cue:7:") || !strings.HasSuffix(text(err), advice) {
				t.Errorf("got %s, %v", at(got, "vars"), err)
			}
		})
	}
}

func TestSecretInAFieldOfSeveralTypesMarksOnlyItself(t *testing.T) {
	const terraform, helm = `kind: "terraform", source: "./m", `, `kind: "helm", cluster: context: "c", `
	for fields, want := range map[string]string{
		terraform + `providers: aws: {region: "r", assume_role: {role_arn: "a", external_id: KEY}}`: "providers.aws.assume_role.external_id",
		terraform + `providers: aws: [{region: "r"}, {region: "\(1)", token: KEY}]`:                 "providers.aws.1.token",
		terraform + `providers: aws: {region: "r", token: KEY, profile: token + "x"}`:               "providers.aws.profile providers.aws.token",
		terraform + `providers: aws: {region: "r", if KEY != "" {profile: "p"}}`:                    "providers.aws.profile",
		terraform + `providers: aws: *{region: "r", _ok: KEY & "k"} | {region: "other"}`:            "providers.aws",
		terraform + `providers: aws: {for word in [KEY] {(word): 1}}`:                               "providers.aws",
		terraform + `generate: x: {contents: KEY, overwrite: true}`:                                 "generate.x.contents",
		terraform + `generate: x: KEY`:                                                              "generate.x",
		helm + `chart: {repo: "https://r", name: "n" + "m", password: KEY}`:                         "chart.password",
	} {
		t.Run(fields, func(t *testing.T) {
			env := load(t, `name: "test", secrets: key: env: "KEY", nodes: a: {`+strings.ReplaceAll(fields, "KEY", "secrets.key.value")+"}")
			equal(t, "secret", paths(inputs(t, env, "a", graph.Known{Secrets: map[string]string{"key": "k"}}).Secret), want)
		})
	}
}
