package task

import "time"

const (
	// triesPerFailure is how many tries during an outage count as one of MaxFailures.
	triesPerFailure = 4
	// maxDoublings is how often the wait between two tries doubles.
	maxDoublings = 6
	// refusedFor is how long a provider is left alone that will not serve before a person has acted.
	refusedFor = time.Hour
)

// Outage is a time in which an agent or a remote does not serve. The zero value is none.
type Outage struct {
	// Until is the earliest time for the next try.
	Until time.Time
	// Tries counts those that have failed in a row, without a time for the reset.
	Tries int
	// GivenUp says that nothing should wait for it any longer.
	GivenUp bool
}

// After returns the outage that follows a failed try. resetAt is when a usage limit ends, if the provider has said.
func (o Outage) After(now, resetAt time.Time, needsPerson bool, p Policy) Outage {
	switch {
	case needsPerson:
		return Outage{Until: now.Add(refusedFor), GivenUp: true}
	case resetAt.After(now):
		return Outage{Until: resetAt}
	case o.Until.After(now):
		// Tasks that ran side by side have met the same outage.
		return o
	}
	wait, tries := p.RetryWait<<min(o.Tries, maxDoublings), o.Tries+1
	exhausted := tries >= triesPerFailure*p.MaxFailures
	if exhausted && p.HasDeadline {
		return Outage{Until: now.Add(max(wait, time.Minute)), Tries: tries}
	}
	return Outage{Until: now.Add(wait), Tries: tries, GivenUp: exhausted}
}

// FirstAvailable picks among agents, which are given by their outages and in the order of preference. It returns the first
// that can be tried now, or else the one that can soonest. The one at index failed, which has just let the task down, comes last.
func FirstAvailable(now time.Time, outages []Outage, failed int) int {
	soonest := 0
	for i, o := range outages {
		if i != failed && !o.Until.After(now) {
			return i
		}
		if o.Until.Before(outages[soonest].Until) {
			soonest = i
		}
	}
	return soonest
}
