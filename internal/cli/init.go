package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/starter"
	"github.com/orchestrate/orchestrate/internal/ui"
)

func newInitCommand(a *app) *cobra.Command {
	var withSchemas bool
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a starter environment, or the schemas for an editor",
		Long: `Write a starter environment: an env.cue and two small Terraform modules that need
no provider or account. No file of yours is ever overwritten.

With --schemas, write the schemas into a CUE module instead, so that editors and
"cue vet" know every field. Run it again after upgrading orchestrate.`,
		Example: `  orchestrate init
  orchestrate init envs/staging
  orchestrate init --schemas`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := "."
			if len(args) > 0 {
				dir = args[0]
			}
			return a.initialize(dir, withSchemas)
		},
	}
	cmd.Flags().BoolVar(&withSchemas, "schemas", false, "write the schemas into a CUE module, for editors and cue vet")
	return cmd
}

func (a *app) initialize(dir string, withSchemas bool) error {
	if filepath.Ext(dir) == ".cue" {
		return fmt.Errorf("init takes a directory, and %s names a CUE file", dir)
	}
	write, next := starter.Write, "orchestrate up"
	if withSchemas {
		write, next = starter.WriteSchemas, "cue vet -c=false"
		if starter.Package(dir) == "" {
			next += " " + defaultEnv + " " + starter.BindingFile
		}
	}
	written, err := write(dir)
	if err != nil {
		return err
	}
	report := ""
	for _, path := range written {
		report += "Wrote " + ui.Line(path) + "\n"
	}
	if filepath.Clean(dir) != "." {
		next = proc.ShellLine("cd", dir) + " && " + next
	}
	_, err = fmt.Fprintf(a.stdout, "%s\nNext: %s\n", report, ui.Line(next))
	return err
}
