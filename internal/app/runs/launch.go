package runs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/outgoing"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Launched is a belay that goes on in the background.
type Launched struct {
	// PID is 0 if it has ended already, with all well.
	PID int    `json:"pid"`
	Log string `json:"log"`
}

// Launch is how a run is started from a program that must not be the run itself.
type Launch struct {
	// What is not given is as in the run before, but for the cost limit.
	Jobs      int
	Executor  string
	Task      task.ID
	CostLimit float64
	// MayUnconfine allows the host where the settings choose a sandbox.
	MayUnconfine bool
}

// StartRun starts a run that outlives this process.
func (h Handler) StartRun(ctx context.Context, how Launch) (Launched, error) {
	mode, err := h.LastMode(ctx)
	settings, configErr := h.Home.Config(ctx)
	if err = errors.Join(err, configErr, h.checkRun(ctx)); err == nil && how.Task != 0 {
		_, err = h.Home.Task(ctx, how.Task)
	}
	if err != nil {
		return Launched{}, err
	}
	// A sandbox is inherited from the run before, but the host never is.
	if mode.ExecutorGiven && mode.Executor != task.Host {
		how.Executor = cmp.Or(how.Executor, mode.Executor.String())
	}
	mode.ExecutorGiven = false
	if how.Jobs != 0 {
		mode.Isolation = task.InPlace
	}
	args := append([]string{"run"}, mode.Flags()...)
	if how.Executor == task.Host.String() && settings.Executor.AllowHost && settings.Executor.Isolates() && !how.MayUnconfine {
		return Launched{}, fault.Refused.Errorf("the project's tasks run in a sandbox, and only an admin may start them on the host")
	}
	add := func(flag, value string) {
		if value != "0" {
			args = append(args, flag+"="+value)
		}
	}
	add("--jobs", strconv.Itoa(how.Jobs))
	add("--executor", cmp.Or(how.Executor, "0"))
	add("--task", how.Task.String())
	add("--cost-limit", strconv.FormatFloat(how.CostLimit, 'f', -1, 64))
	return h.launch(ctx, args...)
}

// StartRetry runs [Handler.RetryReview] in the background.
func (h Handler) StartRetry(ctx context.Context, id task.ID) (Launched, error) {
	t, err := h.Home.Task(ctx, id)
	if err == nil {
		err = t.StillAt(h.Seen)
	}
	if err != nil {
		return Launched{}, err
	}
	return h.launch(ctx, "review", "retry", id.String(), "--if-match="+string(h.Seen))
}

// StartApproval runs [Handler.Approve] in the background, and returns what that covers.
func (h Handler) StartApproval(ctx context.Context, id task.ID, reason string) (Launched, *outgoing.List, error) {
	list, err := h.Outgoing(ctx, id)
	if err != nil {
		return Launched{}, nil, err
	}
	launched, err := h.launch(ctx, "review", "approve", id.String(), "--reason="+reason, "--if-match="+string(list.Version))
	return launched, list, err
}

// checkRun refuses a request that was made before the latest run began.
func (h Handler) checkRun(ctx context.Context) error {
	if h.Seen == "" {
		return nil
	}
	last, err := store.Read(ctx, h.Home.Store, (*store.Tx).LastRun)
	if err != nil {
		return err
	}
	return h.Seen.Check("the project's latest run", app.RunVersion(last))
}

// launch starts belay with args in the background. If that fails to start, its output is the error.
func (h Handler) launch(ctx context.Context, args ...string) (Launched, error) {
	log, err := h.RunLog()
	if err != nil {
		return Launched{}, err
	}
	started, err := proc.Detach(ctx, append([]string{"-C", h.Home.Dir.Root, "--actor=" + string(h.Actor)}, args...), nil, log)
	crash.At(crash.RunLaunched)
	if err = errors.Join(err, log.Close()); err != nil {
		return Launched{}, err
	} else if started.Exit == nil {
		return Launched{started.PID, log.Name()}, nil
	} else if started.Exit.Code == 0 {
		return Launched{Log: log.Name()}, nil
	}
	said, err := os.ReadFile(log.Name())
	why := strings.TrimPrefix(strings.TrimSpace(text.Safe(string(said))), "belay: ")
	return Launched{}, errors.Join(fault.Refused.Errorf("%s", why), err, os.Remove(log.Name()))
}

// Recover cleans up after a run that was killed, as the next command would. It does nothing otherwise.
func (h Handler) Recover(ctx context.Context) error {
	_, err := h.BeginChange(ctx)
	return err
}
