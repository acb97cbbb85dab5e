package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/docs"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of k3deck's variables, for editors",
		Example: "  k3deck inventory schema > k3deck.schema.json",
		Args:    atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), docs.Schema)
			return err
		},
	}
}
