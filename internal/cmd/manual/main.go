// Command manual writes belay's man pages and shell completions into a directory, for packaging.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/belay-run/belay/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/cmd/manual DIR")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755)); err != nil {
		return err
	}
	root := cli.Root()
	root.InitDefaultCompletionCmd()
	asMarkdown(root)
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "belay", Manual: "belay manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "belay.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_belay")),
		root.GenFishCompletionFile(filepath.Join(completions, "belay.fish"), true),
	)
}

var (
	markup   = regexp.MustCompile(`[\\*_<>\[\]]`)
	indented = regexp.MustCompile(`(?m)(^[ \t].*\n?)+`)
)

func escape(s string) string { return markup.ReplaceAllString(s, `\$0`) }

// asMarkdown prepares help for cobra's man pages, which read it as Markdown
// and would drop a <word> and run indented lines together.
func asMarkdown(cmd *cobra.Command) {
	var long strings.Builder
	rest := 0
	for _, block := range indented.FindAllStringIndex(cmd.Long, -1) {
		fmt.Fprintf(&long, "%s\n```\n%s\n```\n\n", escape(cmd.Long[rest:block[0]]), strings.TrimRight(cmd.Long[block[0]:block[1]], "\n"))
		rest = block[1]
	}
	cmd.Short, cmd.Long = escape(cmd.Short), long.String()+escape(cmd.Long[rest:])
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = escape(flag.Usage) })
	for _, sub := range cmd.Commands() {
		asMarkdown(sub)
	}
}
