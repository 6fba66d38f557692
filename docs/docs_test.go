// Package docs holds the manual, and the tests that keep it true to the code.
package docs

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/cli"
	"github.com/belay-run/belay/internal/config"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the pages")

// marker ends the written part of a reference page.
const marker = "<!-- The rest of this page is generated. Update it with: make docs -->\n"

func TestReferenceIsCurrent(t *testing.T) {
	for page, generated := range map[string]string{"commands.md": commands(), "configuration.md": settings()} {
		t.Run(page, func(t *testing.T) {
			got := read(t, page)
			written, _, found := strings.Cut(got, marker)
			if !found {
				t.Fatalf("%s lacks the line %s", page, marker)
			}
			want := written + marker + generated
			if *update {
				if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != want {
				t.Errorf("%s is stale; update it with: go test ./docs -update", page)
			}
		})
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func commands() string {
	root := cli.Root()
	var index, sections strings.Builder
	for _, group := range root.Groups() {
		var links []string
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
				links = append(links, fmt.Sprintf("[%s](#%s)", cmd.Name(), anchor(cmd.CommandPath())))
				describe(&sections, cmd, "##")
			}
		}
		fmt.Fprintf(&index, "- %s %s\n", group.Title, strings.Join(links, ", "))
	}
	return "\n" + index.String() + "\nEvery command takes:\n" + fenced("text", root.PersistentFlags().FlagUsages()) + sections.String()
}

// describe writes the section of a command, and those of the commands under it.
func describe(w *strings.Builder, cmd *cobra.Command, heading string) {
	fmt.Fprintf(w, "\n%s %s\n", heading, cmd.CommandPath())
	if !strings.HasPrefix(cmd.Long, cmd.Short) {
		fmt.Fprintf(w, "\n%s.\n", escape(cmd.Short))
	}
	var help []string
	if !cmd.HasSubCommands() {
		help = append(help, cmd.Parent().CommandPath()+" "+cmd.Use)
	}
	if cmd.Long != "" {
		help = append(help, cmd.Long)
	}
	if flags := cmd.LocalFlags().FlagUsages(); flags != "" {
		help = append(help, strings.TrimRight(flags, "\n"))
	}
	if len(cmd.Aliases) > 0 {
		help = append(help, "Also called: "+strings.Join(cmd.Aliases, ", "))
	}
	if cmd.Example != "" {
		help = append(help, "Examples:\n"+cmd.Example)
	}
	if len(help) > 0 {
		w.WriteString(fenced("text", strings.Join(help, "\n\n")))
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			describe(w, sub, heading+"#")
		}
	}
}

func settings() string {
	var w strings.Builder
	w.WriteString("\n| Key | Default | Meaning |\n|---|---|---|\n")
	for _, key := range config.Keys() {
		value := ""
		if key.Default != "" {
			value = "`" + key.Default + "`"
		}
		fmt.Fprintf(&w, "| `%s` | %s | %s |\n", key.Name, value, escape(key.Help))
	}
	return w.String()
}

func fenced(language, body string) string {
	return "\n```" + language + "\n" + strings.TrimRight(body, "\n") + "\n```\n"
}

// escape keeps help text from being read as HTML or as the end of a cell.
func escape(s string) string { return strings.NewReplacer("<", `\<`, "|", `\|`).Replace(s) }
