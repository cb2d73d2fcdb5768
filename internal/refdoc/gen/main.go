// Command gen rewrites docs/reference. `make docs` runs it.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/orchestrate/orchestrate/internal/refdoc"
	"github.com/orchestrate/orchestrate/schemas"
)

const dir = "docs/reference"

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	pages, err := refdoc.Pages(schemas.FS())
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for name, page := range pages {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(page), 0o644); err != nil {
			return err
		}
	}
	return nil
}
