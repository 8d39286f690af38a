package cli

import "github.com/spf13/cobra"

// Root returns the tree of commands, to be looked at and not run.
func Root() *cobra.Command {
	root := new(app).root()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	return root
}
