package record

import (
	"fmt"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Outage is an agent or a remote that belay leaves alone for a while, since it has not served.
type Outage struct {
	// Key identifies it, and Name is what people call it.
	Key, Name string
	task.Outage
	Kind    agent.FailureKind
	Message string
}

// Resets reports a usage limit whose end the provider has named.
func (o Outage) Resets() bool { return o.Kind == agent.UsageLimit && o.Tries == 0 }

// What says what is the matter, without the provider's own words.
func (o Outage) What() string {
	switch {
	case o.Resets():
		return o.Name + " is at its usage limit"
	case o.Kind == agent.NoCredit:
		return o.Name + " has no credit left"
	case o.Kind.NeedsPerson():
		return o.Name + " is refused by its provider"
	}
	return o.Name + " is unavailable"
}

// When is the time of the next try, as people read it.
func (o Outage) When() string { return o.Until.Local().Format("Mon 15:04:05") }

func (o Outage) String() string {
	return fmt.Sprintf("%s (%s), and is not tried before %s", o.What(), text.Line(o.Message, 200), o.When())
}
