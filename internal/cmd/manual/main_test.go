package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay-run/belay/internal/cli"
)

// layout is roff's requests and escapes, and what else may differ between help and its page.
var layout = regexp.MustCompile("(?m)^\\.(PP|EX|EE|SH .*)$|\\\\f[BIPR]|\\\\&|[\\\\`\\s]")

func TestEveryCommandHasAPageWithAllItsHelp(t *testing.T) {
	dir := t.TempDir()
	if err := write(dir); err != nil {
		t.Fatal(err)
	}
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		name := strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1"
		data, err := os.ReadFile(filepath.Join(dir, "man", name))
		if err != nil {
			t.Fatal(err)
		}
		help := []string{cmd.Use, cmd.Short, cmd.Long, cmd.Example}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				help = append(help, "--"+flag.Name, flag.Usage)
			}
		})
		page := layout.ReplaceAllString(string(data), "")
		for _, words := range help {
			if !strings.Contains(page, layout.ReplaceAllString(words, "")) {
				t.Errorf("%s lacks %q:\n%s", name, words, data)
			}
		}
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				check(sub)
			}
		}
	}
	check(cli.Root())
}
