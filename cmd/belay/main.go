// Command belay runs coding agents on a git repository, unattended.
package main

import (
	"os"

	"github.com/belay-run/belay/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
