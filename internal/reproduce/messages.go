package reproduce

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// slack is added to the time after which a message interrupts the agent, which starts more slowly in a sandbox.
const slack = 3 * time.Second

var errMessageDue = errors.New("the original's next message is due")

// untilDue returns a context that ends when the first of messages interrupted the original. Its clock starts at the first call of prompted.
func (r *reproduction) untilDue(ctx context.Context, messages []record.Told) (_ context.Context, prompted, release func()) {
	if len(messages) == 0 || messages[0].After == 0 || r.sandbox.Backend.Remote() {
		return ctx, func() {}, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	prompted = sync.OnceFunc(func() { time.AfterFunc(messages[0].After+slack, func() { cancel(errMessageDue) }) })
	return ctx, prompted, func() { cancel(nil) }
}

// tell makes spec give the agent one of the original's messages. One that began another attempt begins the count of turns anew.
func (r *reproduction) tell(spec *work.Spec, told record.Told, interrupted bool) (err error) {
	r.Progress("told: " + text.Line(strings.Join(told.Texts, " "), 200))
	if told.Attempt != spec.Attempt {
		spec.Attempt, spec.So = told.Attempt, work.Progress{Conversation: spec.So.Conversation}
	}
	spec.FollowUp, err = work.Messages{Texts: told.Texts, Interrupted: interrupted}.Prompt()
	return err
}
