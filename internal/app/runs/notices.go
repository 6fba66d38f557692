package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/notify"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// notifier sends a notice for those of a run's events that a person would want to hear of. None holds the run up.
type notifier struct {
	engine.Observer
	ctx    context.Context
	home   *home.Home
	to     notify.Settings
	masker transcript.Masker

	mu       sync.Mutex
	run      task.RunID
	failures []error
	// last is closed when the latest notice has gone, so that they arrive in order.
	last chan struct{}
}

func (n *notifier) Starting(opts engine.Options, settings *config.Config, fenced fence.State, warnings []preflight.Finding) {
	// Whoever starts one of these is there to see it.
	if opts.Session == nil && !opts.Reopen {
		n.to, n.masker = notify.Settings(settings.Notify), settings.Masker()
	}
	n.Observer.Starting(opts, settings, fenced, warnings)
}

func (n *notifier) Event(e journal.Event) {
	n.Observer.Event(e)
	n.announce(e)
}

func (n *notifier) announce(e journal.Event) {
	switch {
	case e.Type == journal.SessionStarted:
		n.run = e.Detail.Run
	case e.Type == journal.DecisionOpened:
		n.send(notify.Decision, *e.TaskID, fmt.Sprintf("task %d, %s", *e.TaskID, e.Detail.Message))
	case e.Type == journal.TaskWaiting && e.Detail.Question != "":
		n.send(notify.Question, *e.TaskID, fmt.Sprintf("task %d asks: %s", *e.TaskID, text.Tail(e.Detail.Question, 2800)))
	case e.Type == journal.SessionWaiting && e.Detail.Reason == task.ProviderUnavailable:
		n.send(notify.Waiting, *e.TaskID, fmt.Sprintf("task %d waits: %s", *e.TaskID, e.Detail.Message))
	}
}

func (n *notifier) send(kind notify.Kind, id task.ID, message string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	notice := notify.Notice{Kind: kind, Project: n.home.Dir.Root, Run: n.run, TaskID: id, Message: n.masker.Mask(message)}
	before, sent := n.last, make(chan struct{})
	n.last = sent
	go func() {
		defer close(sent)
		if before != nil {
			<-before
		}
		if err := notify.Send(n.ctx, n.to, notice); err != nil {
			n.failures = append(n.failures, fmt.Errorf("the %s notice was not delivered: %w", kind, err))
		}
	}()
}

// end tells how the run ended, unless a person stopped it, and records the notices that failed.
func (n *notifier) end(s *report.Summary, runErr error) error {
	switch {
	case s == nil || s.Interrupted || n.run == 0:
	case runErr != nil:
		n.send(notify.Paused, 0, "the run stopped: "+text.Line(runErr.Error(), 600))
	case s.Pause != nil:
		n.send(notify.Paused, s.Pause.TaskID, string(s.Pause.Reason)+": "+text.Line(s.Pause.Detail, 600))
	default:
		n.send(notify.Done, 0, "the run ended: "+cmp.Or(report.Tally(s.Tasks), "there was nothing to run"))
	}
	return n.flush(n.Observer.Event)
}

// Announce returns a listener that passes events on to see, and sends the notices for them. stop waits for those.
func (h Handler) Announce(ctx context.Context, settings *config.Config, see func(journal.Event)) (listener func(journal.Event), stop func() error) {
	n := &notifier{ctx: context.WithoutCancel(ctx), home: h.Home.As(""), to: notify.Settings(settings.Notify), masker: settings.Masker()}
	listener = func(e journal.Event) {
		see(e)
		n.announce(e)
	}
	return listener, func() error { return n.flush(see) }
}

// flush waits until the notices have gone, and records those that failed.
func (n *notifier) flush(see func(journal.Event)) (err error) {
	if n.last != nil {
		<-n.last
	}
	n.home.Store.Listen(see)
	defer n.home.Store.Listen(nil)
	for _, failure := range n.failures {
		err = errors.Join(err, n.home.Record(n.ctx, journal.NotifyFailed, 0, journal.Detail{Message: failure.Error(), Run: n.run}))
	}
	return err
}
