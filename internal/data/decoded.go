package data

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decoded gives a text as UTF-8. A byte order mark says if it is in UTF-16, and is dropped.
func Decoded(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}
