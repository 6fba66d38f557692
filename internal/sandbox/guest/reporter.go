package guest

import (
	"context"
	"io"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// reporter passes on to the coordinator what WORK reports.
type reporter struct {
	io.Writer
	g   *guest
	ctx context.Context
}

func (r reporter) Activity(line string) {
	_ = r.g.say(wire.Message{Activity: line}) // The next message that matters fails too.
}

func (r reporter) Prompting(turn int, prompt string) error {
	return r.g.say(wire.Message{Prompting: &wire.Prompt{Turn: turn, Text: prompt}})
}

func (r reporter) Began(id string) error { return r.g.say(wire.Message{Began: id}) }

func (r reporter) TurnEnded(reply agent.Reply) error { return r.g.say(wire.Message{TurnEnded: &reply}) }

func (r reporter) Saved(snapshots []salvage.Snapshot) error { return r.g.ship(r.ctx, snapshots[0]) }

func (r reporter) HandingBack(reason task.Reason, why string, soFar work.Result) error {
	return r.g.say(wire.Message{HandingBack: &wire.HandBack{Reason: reason, Why: why, SoFar: soFar}})
}
