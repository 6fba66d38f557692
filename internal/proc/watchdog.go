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

// watchdogScript reads a process id, and then waits for a second line. If its
// input ends instead, belay has died. It is a shell, and the program's name is in
// a variable, so that it costs little and a pkill meant for belay passes it by.
// If the program is gone too, all it can do is to kill the process group.
const watchdogScript = `read -r pid; read -r done && exit; "$PROGRAM" ` + WatchdogVerb + ` "$TAG" "$pid" "$STAMP_FILE"; [ $? -lt 126 ] || kill -KILL "-$pid"`

type watchdogKey struct{}

type endStampKey struct{}

// WithWatchdog has the supervised and attended commands under the returned
// context end when this process does, however it dies. The program must answer to [WatchdogVerb].
func WithWatchdog(ctx context.Context) context.Context {
	return context.WithValue(ctx, watchdogKey{}, true)
}

// WithEndStamp has a watchdog add an empty line to file once it has ended a command, so that the file's time says when.
func WithEndStamp(ctx context.Context, file string) context.Context {
	return context.WithValue(ctx, endStampKey{}, file)
}

// watchdog is a process that ends a command if belay dies. A nil one does nothing.
type watchdog struct {
	cmd   *exec.Cmd
	input io.WriteCloser
}

// startWatchdog comes before the command starts, so that no moment is unwatched. tag is "" for an attended command.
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
	w.cmd.Dir, w.cmd.Env = "/", []string{"PROGRAM=" + program, "TAG=" + string(tag), "STAMP_FILE=" + stampFile}
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if w.input, err = w.cmd.StdinPipe(); err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the watchdog that ends an agent if belay dies: %w", err)
	}
	return w, nil
}

// watch names the command's process. A watchdog that somebody has killed reads nothing, and the next command ends what is left.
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
