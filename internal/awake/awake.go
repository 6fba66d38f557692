// Package awake keeps an idle machine from going to sleep during a run.
package awake

import (
	"context"
	"os"
	"runtime"
	"sync"

	"github.com/belay-run/belay/internal/proc"
)

// inhibitors each hold off idle sleep for as long as cat runs, which is until its input is closed.
func inhibitors() [][]string {
	if runtime.GOOS == "darwin" {
		return [][]string{{"caffeinate", "-i", "cat"}}
	}
	return [][]string{
		{"systemd-inhibit", "--what=idle", "--who=belay", "--why=Agents are at work", "cat"},
		// GNOME suspends by its own timer, and heeds only its own inhibitors. The screen still locks.
		{"gnome-session-inhibit", "--inhibit", "suspend", "--app-id", "belay", "--reason", "Agents are at work", "cat"},
	}
}

// Hold inhibits idle sleep until release is called, ctx ends or belay dies.
// Neither Hold nor release waits. Where the system has no inhibitor or refuses
// one, nothing happens: a run is no worse for it.
func Hold(ctx context.Context) (release func()) {
	ctx, release = context.WithCancel(ctx)
	// belay has the only writing end, which the kernel closes however belay ends.
	input, lifeline, err := os.Pipe()
	if err != nil {
		return release
	}
	context.AfterFunc(ctx, func() { _ = lifeline.Close() })
	go func() {
		defer release()
		var running sync.WaitGroup
		for _, argv := range inhibitors() {
			running.Go(func() { _, _ = proc.Run(ctx, proc.Command{Argv: argv, Dir: "/", Env: proc.Environ(), Stdin: input}) })
		}
		running.Wait()
		_ = input.Close()
	}()
	return release
}
