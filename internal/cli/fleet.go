package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/version"
)

// callerVariable tells belay-fleet the version of the belay that exec'd it.
const callerVariable = "BELAY_CALLER_VERSION"

// fleetCommands may have to talk to a fleet.
var fleetCommands = []string{"run", "do", "plan", "test", "stop", "status", "doctor", "ui", "deinit", "task reproduce", "review retry", "review approve"}

// reachFleet replaces this process with belay-fleet, if the command needs a fleet. It runs before the command does anything.
func (a *invocation) reachFleet(cmd *cobra.Command, args []string) error {
	own := version.Current().Version
	if _, err := fleet.DriversOf(cmd.Context()); err == nil {
		if caller := os.Getenv(callerVariable); caller != "" && caller != own {
			return fault.Usage.Errorf("belay is %s, and the %s beside it is %s; install both of one version", text.Line(caller, 100), fleet.Program, own)
		}
		return os.Unsetenv(callerVariable)
	}
	name := strings.TrimPrefix(cmd.CommandPath(), "belay ")
	dirs := []string{a.dir}
	if name == "ui" {
		dirs = a.projectDirs(args)
	}
	if name != "worker" && (!slices.Contains(fleetCommands, name) || !slices.ContainsFunc(dirs, backends.HasRemoteAt)) {
		return nil
	}
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return err
	}
	program, err := proc.Find(filepath.Join(filepath.Dir(self), fleet.Program))
	if err != nil {
		return nil //nolint:nilerr // Whatever does need it says how to get it.
	}
	return fmt.Errorf("start %s: %w", program, proc.Replace(program, a.args, a.underWay != nil, callerVariable+"="+own))
}

func (p *printer) fleet(f *backends.Workers) {
	if f == nil {
		return
	}
	if f.Problem != "" {
		p.line("Fleet: %s", warn(text.Line(f.Problem, 1000)))
	} else {
		p.line("Fleet: %s", text.Count(len(f.Workers), "worker"))
	}
	var rows [][]string
	for _, w := range f.Workers {
		tasks := ""
		if len(w.Tasks) > 0 {
			tasks = "task " + task.Join(w.Tasks, ", ")
		}
		rows = append(rows, []string{text.Safe(w.Name), strings.Join(w.Queues, ", "), faint("seen " + humanize.Time(w.Seen)), tasks})
	}
	p.table("  ", rows)
}
