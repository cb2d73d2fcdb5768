package export

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A Format is one way to write a Graph.
type Format struct {
	Name       string
	extensions []string
	write      func(*bytes.Buffer, *Graph) error
}

func formats() []Format {
	return []Format{
		{"dot", []string{".dot", ".gv"}, writeDOT},
		{"mermaid", []string{".mmd", ".mermaid"}, writeMermaid},
		{"json", []string{".json"}, writeJSON},
		{"svg", []string{".svg"}, writeSVG},
		{"html", []string{".html", ".htm"}, writeHTML},
		{"tree", []string{".txt"}, writeTree},
	}
}

// Names lists the formats.
func Names() []string {
	var names []string
	for _, format := range formats() {
		names = append(names, format.Name)
	}
	return names
}

// Named finds a format by its name.
func Named(name string) (Format, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return formats()[i], nil
	}
	return Format{}, fmt.Errorf("unknown format %q: use one of %s", name, strings.Join(Names(), ", "))
}

// ForFile finds a format by a file's extension.
func ForFile(path string) (Format, error) {
	var known []string
	for _, format := range formats() {
		if slices.Contains(format.extensions, strings.ToLower(filepath.Ext(path))) {
			return format, nil
		}
		known = append(known, format.extensions[0])
	}
	return Format{}, fmt.Errorf("cannot tell the format of %q: give --format, or end the name in one of %s",
		path, strings.Join(known, ", "))
}

// Render returns a graph in the format.
func (f Format) Render(g *Graph) ([]byte, error) {
	var out bytes.Buffer
	if err := f.write(&out, g); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
