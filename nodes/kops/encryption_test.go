package kops

import (
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/nodes"
)

const encryptionSample = `resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: one, secret: c2VjcmV0LW9uZS4uLi4uLg==}]}}, {kms: {name: vault}}]}]`

func TestAKeyIsLostUnlessItsResourceKeepsIt(t *testing.T) {
	for _, c := range []struct {
		from, to string
		lost     bool
	}{
		{"keys: [", "keys: [{name: two, secret: x}, ", false},
		{"[secrets]", "[secrets, configmaps]", false},
		{"[secrets]", `["*."]`, false},
		{"[secrets]", `["*.*"]`, false},
		{"[secrets]", `["*.apps"]`, true},
		{"[secrets]", "[configmaps]", true},
		{"name: one", "name: two", true},
		{"aescbc", "aesgcm", true},
		{"c2Vj", "AAAA", true},
		{"vault", "other", true},
	} {
		if got := losesKey(encryptionSample, strings.Replace(encryptionSample, c.from, c.to, 1)); got != c.lost {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestSecretsThatWouldLeakOrStopTheAPIServerAreRefused(t *testing.T) {
	for _, c := range []struct {
		text    string
		marked  bool
		refusal string
	}{
		{encryptionSample, true, ""},
		{encryptionSample, false, "not marked as secret"},
		{strings.Replace(encryptionSample, "c2Vj", "", 1), true, "would not start"},
		{strings.Replace(encryptionSample, "c2Vj", "____", 1), true, "would not start"},
		{strings.Replace(encryptionSample, "aescbc", "secretbox", 1), true, "would not start"},
	} {
		req := &nodes.Request{Inputs: nodes.Values{Data: object{"secrets": object{encryptionConfig: c.text}}}}
		if c.marked {
			req.Inputs.Secret = []nodes.Path{{"secrets", encryptionConfig}}
		}
		err := new(patch).readSecrets(req, inputs{Secrets: map[string]string{encryptionConfig: c.text}})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
