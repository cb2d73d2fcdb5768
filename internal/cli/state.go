package cli

import "github.com/spf13/cobra"

func newStateCommand(*app) *cobra.Command { return &cobra.Command{Use: "state"} }
