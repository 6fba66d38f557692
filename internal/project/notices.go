package project

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/notify"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// herald sends a notice for those of a run's events that a person would want to hear of. None holds the run up.
type herald struct {
	run.Observer
	ctx     context.Context
	project *Project
	to      notify.Settings
	masker  transcript.Masker

	mu       sync.Mutex
	run      task.RunID
	failures []error
	// last is closed when the latest notice has gone, so that they arrive in order.
	last chan struct{}
}

func (h *herald) Starting(opts run.Options, settings *config.Config, warnings []run.Finding) {
	// Whoever starts one of these is there to see it.
	if opts.Session == nil && !opts.Reopen {
		h.to, h.masker = notify.Settings(settings.Notify), transcript.NewMasker(os.Environ(), settings.Secrets()...)
	}
	h.Observer.Starting(opts, settings, warnings)
}

func (h *herald) Event(e journal.Event) {
	switch h.Observer.Event(e); {
	case e.Type == journal.SessionStarted:
		h.run = e.Detail.Run
	case e.Type == journal.DecisionOpened:
		h.send(notify.Decision, *e.TaskID, fmt.Sprintf("task %d, %s", *e.TaskID, e.Detail.Message))
	case e.Type == journal.SessionWaiting && e.Detail.Reason == task.ProviderUnavailable:
		h.send(notify.Waiting, *e.TaskID, fmt.Sprintf("task %d waits: %s", *e.TaskID, e.Detail.Message))
	}
}

func (h *herald) send(kind notify.Kind, id task.ID, message string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	notice := notify.Notice{Kind: kind, Project: h.project.Root(), Run: h.run, TaskID: id, Message: h.masker.Mask(message)}
	before, sent := h.last, make(chan struct{})
	h.last = sent
	go func() {
		defer close(sent)
		if before != nil {
			<-before
		}
		if err := notify.Send(h.ctx, h.to, notice); err != nil {
			h.failures = append(h.failures, fmt.Errorf("the %s notice was not delivered: %w", kind, err))
		}
	}()
}

// end tells how the run ended, unless a person stopped it, and records the notices that failed.
func (h *herald) end(s *Summary, runErr error) (err error) {
	switch {
	case s == nil || s.Interrupted || h.run == 0:
	case runErr != nil:
		h.send(notify.Paused, 0, "the run stopped: "+text.Line(runErr.Error(), 600))
	case s.Pause != nil:
		h.send(notify.Paused, s.Pause.TaskID, s.Pause.Reason+": "+text.Line(s.Pause.Detail, 600))
	default:
		h.send(notify.Done, 0, "the run ended: "+s.tally())
	}
	if h.last != nil {
		<-h.last
	}
	h.project.home.Store.Listen(h.Observer.Event)
	defer h.project.home.Store.Listen(nil)
	for _, failure := range h.failures {
		err = errors.Join(err, h.project.home.Record(h.ctx, journal.NotifyFailed, 0, journal.Detail{Message: failure.Error(), Run: h.run}))
	}
	return err
}

func (s *Summary) tally() string {
	counts := map[task.Status]int{}
	for _, row := range s.Tasks {
		counts[row.Status]++
	}
	var parts []string
	for _, status := range task.Statuses() {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	if parts == nil {
		return "there was nothing to run"
	}
	return strings.Join(parts, ", ")
}
