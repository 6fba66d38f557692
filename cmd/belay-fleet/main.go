// Command belay-fleet is belay with Temporal and the blob stores linked in. belay
// execs it for the commands that need a fleet, so nobody has to type its name.
package main

import (
	"context"
	"os"

	"github.com/belay-run/belay/internal/cli"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/fleet/drivers"
)

func main() { os.Exit(cli.MainWith(fleet.With(context.Background(), drivers.New()), os.Args)) }
