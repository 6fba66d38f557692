package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// watcher shows a run: a line for each event and, on a terminal, the live
// progress below them.
type watcher struct {
	mu       sync.Mutex
	out      *printer
	live     *tea.Program
	finished chan error
	// underWay, if set, tells the belay that detached this one.
	underWay func()
	// mode, if set, stands for the run's in its header.
	mode string
	// remember, if set, stores the run's terms and returns those of the last.
	remember func(runs.Terms) (runs.Terms, error)
}

// detachAfter is how long a detaching run stays to see whether its check can run at all.
const detachAfter = 10 * time.Second

// detach lets the belay that detached this one go. mu must be held.
func (w *watcher) detach() {
	if w.underWay != nil {
		w.underWay()
		w.underWay = nil
	}
}

// startedLine is printed as a run begins. It is unique, so it identifies the file that the run's output goes to.
func startedLine() string {
	return fmt.Sprintf("%s (pid %d)", time.Now().Format(time.DateTime), os.Getpid())
}

func (w *watcher) Starting(opts engine.Options, settings *config.Config, fenced fence.State, warnings []preflight.Finding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if settings.Check == "" || opts.Reopen {
		defer w.detach()
	} else {
		time.AfterFunc(detachAfter, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.detach()
		})
	}
	if !opts.Reopen {
		w.header(opts, settings, fenced, !slices.Contains(warnings, preflight.NoRepository()))
	}
	for _, finding := range warnings {
		w.out.warnings(finding.Detail)
	}
	if opts.Session == nil {
		w.goLive()
	}
}

func (w *watcher) HandedTo(run task.RunID, id task.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out.line("Run %d is going, so it takes task %d at once, in a worktree of its own. To stop only that: belay task stop %[2]d", run, id)
	w.detach()
}

// goLive starts the live view, where there is a terminal for it.
func (w *watcher) goLive() {
	if !w.out.terminal() || os.Getenv("TERM") == "dumb" {
		return
	}
	// Without input the terminal stays as it is, so Ctrl-C is an ordinary signal.
	options := []tea.ProgramOption{tea.WithInput(nil), tea.WithOutput(w.out.raw), tea.WithoutSignalHandler()}
	if os.Getenv("NO_COLOR") != "" {
		options = append(options, tea.WithColorProfile(colorprofile.NoTTY))
	}
	live := tea.NewProgram(liveView{}, options...)
	w.live, w.finished = live, make(chan error, 1)
	go func() {
		_, err := live.Run()
		w.finished <- err
	}()
}

func (w *watcher) Event(e journal.Event) {
	if e.Type == journal.SessionStarted || e.Type == journal.SessionPaused || e.Type == journal.SessionFailed || e.Type == journal.SettingChanged ||
		e.Type == journal.SessionEnded && e.Detail.Cut != journal.Killed {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	line := faint(e.Time.Local().Format(time.TimeOnly)) + " " + eventLine(e)
	switch {
	case w.live == nil:
		w.out.line("%s", line)
	case os.Getenv("NO_COLOR") != "":
		w.live.Send(tea.Println(ansi.Strip(line))())
	default:
		w.live.Send(tea.Println(line)())
	}
}

func (w *watcher) Progress(p attempt.Progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.Prompted || p.Phase == task.Delayed {
		w.detach()
	}
	if w.live != nil {
		w.live.Send(p)
	}
}

func (w *watcher) close() error {
	if w.live == nil {
		return nil
	}
	w.live.Send(closing{})
	w.live.Quit()
	return <-w.finished
}

func eventLine(e journal.Event) string {
	message := text.Line(e.Detail.Message, 1000)
	switch e.Type {
	case journal.TaskDone:
		message = good(message)
	case journal.TaskFailed, journal.SessionPaused, journal.SessionFailed:
		message = bad(message)
	case journal.TaskWaiting, journal.TaskFlagged, journal.TaskHandedBack, journal.ReviewRound, journal.TaskAborted, journal.DecisionOpened, journal.NotifyFailed:
		message = warn(message)
	case journal.TaskNoted:
		message = "note: " + message
	default:
	}
	if e.TaskID == nil || strings.HasPrefix(e.Detail.Message, fmt.Sprintf("task %d", *e.TaskID)) {
		return message
	}
	return fmt.Sprintf("task %d %s", *e.TaskID, message)
}
