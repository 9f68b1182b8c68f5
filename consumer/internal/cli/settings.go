package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer/internal/config"
)

// settingsTopic lists the flags that every command takes, and that would bury each one's own help.
func settingsTopic() *cobra.Command {
	var text strings.Builder
	text.WriteString(`A flag beats a variable, which beats the YAML file (--config), which beats the default.
A flag's name is its path in the file. Durations have a unit: 0s, 90m, 7d.
Give secrets in variables or the file, since other users can read a process's flags.
`)
	for _, s := range config.Settings() {
		fmt.Fprintf(&text, "\n  %-32s %s\n      %s", "--"+s.Key, s.Variable(), s.Help)
		if s.Default != "" {
			fmt.Fprintf(&text, " (default %s)", s.Default)
		}
	}
	return &cobra.Command{Use: "settings", Short: "Every setting, with its flag, variable and default",
		Long: text.String()}
}
