package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/orchestrate/orchestrate/internal/migrate"
	"github.com/orchestrate/orchestrate/internal/migrate/helmfile"
	"github.com/orchestrate/orchestrate/internal/migrate/terragrunt"
	"github.com/orchestrate/orchestrate/internal/proc"
	"github.com/orchestrate/orchestrate/internal/ui"
)

func newImportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Write an environment from Terragrunt units or a helmfile",
		Long: `Write an env.cue that describes what Terragrunt or helmfile manages today, so that
the first plan only adopts it.

An import changes nothing else, overwrites nothing, and runs no hook. What it cannot
translate is listed with its file and line, and validate fails until you have dealt
with it.

To import one resource into a Terraform node, see "orchestrate exec".`,
		Example: `  orchestrate import terragrunt live -o production
  orchestrate import helmfile helmfile.yaml -e staging -o staging`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newImportTerragruntCommand(a), newImportHelmfileCommand(a))
	return cmd
}

func newImportTerragruntCommand(a *app) *cobra.Command {
	var options terragrunt.Options
	cmd := &cobra.Command{
		Use:   "terragrunt DIR -o OUT",
		Short: "Write an environment from the Terragrunt units in a directory",
		Long: `Write OUT/env.cue, with a node for each Terragrunt unit at or below DIR. Run it with
the environment variables that you run Terragrunt with. Terragrunt itself is not needed.

A remote module is downloaded to a temporary directory, to learn its variables.`,
		Example:           "  orchestrate import terragrunt live/prod -o production",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Dir = args[0]
			draft, err := terragrunt.Import(cmd.Context(), options)
			if err != nil {
				return err
			}
			return a.writeImport(draft, options.Out)
		},
	}
	registerImportFlags(cmd, &options.Options, "run_cmd")
	cmd.Flags().BoolVar(&options.Offline, "offline", false, "download no module; a remote one then gets its inputs as TF_VAR_ variables")
	return cmd
}

func newImportHelmfileCommand(a *app) *cobra.Command {
	var options helmfile.Options
	cmd := &cobra.Command{
		Use:   "helmfile FILE -o OUT",
		Short: "Write an environment from the releases of a helmfile",
		Long: `Write OUT/env.cue, with a node for each release that FILE installs. FILE may be a
directory of helmfiles. Run it with the flags and environment variables that you run
helmfile with. helmfile itself is not needed, and no secret is decrypted.`,
		Example: "  orchestrate import helmfile helmfile.yaml.gotmpl -e staging -o staging",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.File = args[0]
			draft, err := helmfile.Import(cmd.Context(), options)
			if err != nil {
				return err
			}
			return a.writeImport(draft, options.Out)
		},
	}
	registerImportFlags(cmd, &options.Options, "exec")
	flags := cmd.Flags()
	flags.StringVarP(&options.Environment, "environment", "e", os.Getenv("HELMFILE_ENVIRONMENT"), "import this `ENVIRONMENT` of the helmfile's")
	flags.StringVarP(&options.Namespace, "namespace", "n", "", "put every release in this `NAMESPACE`")
	flags.StringVar(&options.KubeContext, "kube-context", "", "put every release in the cluster of this `CONTEXT`")
	flags.StringArrayVar(&options.StateValuesFiles, "state-values-file", nil, "take state values from this `FILE`, as helmfile does (repeatable)")
	flags.StringArrayVar(&options.StateValuesSet, "state-values-set", nil, "set a state value as `KEY=VALUE`, as helmfile does (repeatable)")
	return cmd
}

func registerImportFlags(cmd *cobra.Command, options *migrate.Options, commands string) {
	flags := cmd.Flags()
	flags.StringVarP(&options.Out, "out", "o", "", "write env.cue into this `DIR`")
	flags.StringVar(&options.Name, "name", "", "the environment's `NAME`; by default it comes from what is imported")
	flags.BoolVar(&options.AllowCommands, "allow-commands", false, "run the commands that "+commands+" names; hooks are never run")
	flags.StringArrayVar(&options.Secrets, "as-secret", nil, "make a secret of this environment `VARIABLE` (repeatable)")
	flags.StringArrayVar(&options.Tags, "as-tag", nil, "make a tag of this environment `VARIABLE`, and write its value down (repeatable)")
	// Marking fails only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("out")
	_ = cmd.MarkFlagDirname("out")
}

func (a *app) writeImport(draft *migrate.Draft, out string) error {
	report, err := draft.Write()
	if err != nil {
		return err
	}
	next := "plan"
	if len(report.Todos) > 0 {
		next = "validate"
	}
	next = proc.ShellLine("orchestrate", next, filepath.Join(out, defaultEnv))
	_, err = fmt.Fprintf(a.stdout, "%s\nNext: %s\n", ui.Clean(report.String()), ui.Line(next))
	return err
}
