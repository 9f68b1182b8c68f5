package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

// nameFlag refuses an empty value, which an unset shell variable would turn into "all of them".
func nameFlag(cmd *cobra.Command, flag string, name *string, usage string) {
	cmd.Flags().Func(flag, usage, func(value string) error {
		*name = value
		if value == "" {
			return errors.New("it is empty")
		}
		return nil
	})
}

func tenantFlag(cmd *cobra.Command, tenant *string, usage string, required bool) {
	nameFlag(cmd, "tenant", tenant, usage)
	if required {
		_ = cmd.MarkFlagRequired("tenant")
	}
}
