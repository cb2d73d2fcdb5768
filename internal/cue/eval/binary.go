package eval

import (
	"errors"
	"unicode/utf8"

	"cuelang.org/go/cue"

	"github.com/orchestrate/orchestrate/internal/cue/analysis"
)

// binaryAdvice follows the field, and takes the secret. CUE's own reason would quote its bytes.
const binaryAdvice = " cannot be made from %s, which is not UTF-8 text and would be altered; " +
	"encode it first, as in base64.Encode(null, %[1]s)"

var errRawBytes = errors.New("the value holds bytes that are not UTF-8")

// binarySecret returns a secret that is used and is not UTF-8, or nil.
func binarySecret(known Known, found *analysis.Findings) *analysis.Source {
	for i, u := range found.Uses {
		if u.Owner.Role == analysis.RoleSecret && !utf8.ValidString(known.Secrets[u.Owner.Label.Name]) {
			return &found.Uses[i].Source
		}
	}
	return nil
}

func holdsRawBytes(v cue.Value) bool {
	found := false
	v, _ = v.Default()
	v.Walk(func(inner cue.Value) bool {
		if content, err := inner.Bytes(); err == nil && !utf8.Valid(content) {
			found = true
		}
		return !found
	}, nil)
	return found
}
