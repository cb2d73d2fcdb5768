// Package schemas embeds the CUE schemas of an environment and of each kind.
package schemas

import (
	"embed"
	"io/fs"
)

//go:embed *.cue
var files embed.FS

// FS returns the files of the CUE package "schemas".
func FS() fs.FS { return files }
