package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// WatchdogVerb is the first argument with which a watchdog starts the program. The rest go to [EndOrphans].
const WatchdogVerb = "__end-orphans"

// watchdogScript reads a process id, then waits for a second line. If its input ends instead, belay has died.
// It is a shell script so that it is cheap, and the program's name is in a variable so that a pkill meant
// for belay misses it. If the program's file is gone too, the script kills the process group itself.
const watchdogScript = `read -r pid; read -r done && exit; "$PROGRAM" ` + WatchdogVerb +
	` "$TAG" "$pid" "$STAMP_FILE"; [ $? -lt 126 ] || kill -KILL "-$pid"`

type watchdogKey struct{}

type endStampKey struct{}

// WithWatchdog makes the commands that Supervise and Attend start under the returned context end when
// this process does, however it dies. The program must handle [WatchdogVerb].
func WithWatchdog(ctx context.Context) context.Context {
	return context.WithValue(ctx, watchdogKey{}, true)
}

// WithEndStamp makes a watchdog append an empty line to file after it has ended a command, so that the file's time says when.
func WithEndStamp(ctx context.Context, file string) context.Context {
	return context.WithValue(ctx, endStampKey{}, file)
}

// watchdog is a process that ends a command if belay dies. A nil one does nothing.
type watchdog struct {
	cmd   *exec.Cmd
	input io.WriteCloser
}

// startWatchdog must be called before the command starts, so that the command is never unwatched. tag is "" for Attend.
func startWatchdog(ctx context.Context, tag Tag) (*watchdog, error) {
	if ctx.Value(watchdogKey{}) == nil {
		return nil, nil
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	stampFile, _ := ctx.Value(endStampKey{}).(string)
	w := &watchdog{cmd: exec.Command("/bin/sh", "-c", watchdogScript)}
	w.cmd.Dir = "/"
	w.cmd.Env = []string{"PROGRAM=" + program, "TAG=" + string(tag), "STAMP_FILE=" + stampFile}
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if w.input, err = w.cmd.StdinPipe(); err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the watchdog that ends an agent if belay dies: %w", err)
	}
	return w, nil
}

// watch tells the watchdog the command's process id. The write fails only if somebody has killed the watchdog,
// and then the next belay command ends what is left.
func (w *watchdog) watch(pid int) {
	if w != nil {
		_, _ = fmt.Fprintln(w.input, pid)
	}
}

// dismiss ends the watchdog, once the command has ended or has failed to start.
func (w *watchdog) dismiss() {
	if w != nil {
		_, _ = io.WriteString(w.input, "\n\n") // It fails as watch does.
		_ = w.cmd.Wait()                       // Its status says nothing of the command.
	}
}

// EndOrphans is what a watchdog runs once belay has died. pid is "" if belay died as the command started.
func EndOrphans(ctx context.Context, tag Tag, pid, stampFile string) error {
	orphans := newFamily(tag)
	if first, err := strconv.Atoi(pid); err == nil && tag != "" {
		orphans.sessions[first] = true
	} else if err == nil {
		// An attended command is in the user's own session.
		orphans.known[first] = true
	}
	if _, err := orphans.end(ctx, 0); err != nil || stampFile == "" {
		return err
	}
	file, err := os.OpenFile(stampFile, os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return errors.Join(err, file.Close())
}
