// Package planfile recognises saved plans. A kind that fingerprints or copies a
// directory leaves them out, since `plan --out` may write into that directory.
package planfile

import "bytes"

// Format is the first field of a saved plan that is not encrypted.
const Format = "orchestrate-plan"

// SealedMark begins a saved plan that is encrypted.
const SealedMark = "orchestrate encrypted file\n"

// Is reports whether a file's content is a saved plan.
func Is(content []byte) bool {
	return bytes.HasPrefix(content, []byte("{\n  \"format\": \""+Format+"\",")) || bytes.HasPrefix(content, []byte(SealedMark))
}
