// Package cli is the command line: flags, prompts, signals and exit codes.
package cli

import (
	"os"

	"github.com/spf13/cobra"
)

// Main runs the command line and exits.
func Main() {
	root := &cobra.Command{Use: "orchestrate"}
	if root.Execute() != nil {
		os.Exit(1)
	}
	os.Exit(0)
}
