package agent

import (
	"time"

	"github.com/belay-run/belay/internal/text"
)

// FailureKind sorts failures by what to do about them.
type FailureKind string

// The kinds of failure.
const (
	// UsageLimit and Outage pass with time.
	UsageLimit FailureKind = "usage_limit"
	Outage     FailureKind = "outage"
	// BadLogin and BadSetup need a person, and would fail every task alike.
	BadLogin FailureKind = "bad_login"
	BadSetup FailureKind = "bad_setup"
	// NoCredit is an account that is empty, or at a spending limit which its owner has set.
	NoCredit FailureKind = "no_credit"
	// OverBudget is Turn.Budget reached.
	OverBudget FailureKind = "over_budget"
	// Forgotten is a conversation that can no longer be resumed.
	Forgotten FailureKind = "forgotten"
	Crash     FailureKind = "crash"
)

// Passes reports a failure that ends by itself.
func (k FailureKind) Passes() bool { return k == UsageLimit || k == Outage }

// NeedsPerson reports a failure that every turn would meet until a person has acted.
func (k FailureKind) NeedsPerson() bool { return k == BadLogin || k == BadSetup || k == NoCredit }

// Failure is a turn that ended without an answer.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Message string      `json:"message"`
	// ResetAt is when a usage limit ends, if the provider said.
	ResetAt time.Time `json:"reset_at,omitzero"`
}

// noCredit matches the providers' words for [NoCredit]. They send it with a 400, a 402 or a 429.
var noCredit = text.Pattern(`(?i)credit balance is too low|insufficient_quota|reached your (specified )?(workspace )?API usage limits|` +
	`out of credits|hit your spend cap|^Quota exceeded\. Check your plan`)

// Classify sorts a failed model request by what the provider has said, or else by the HTTP status, which may be 0.
func Classify(status int, said string) FailureKind {
	switch {
	case noCredit().MatchString(said), status == 402:
		return NoCredit
	case status == 401 || status == 403:
		return BadLogin
	case status == 404:
		return BadSetup
	case status == 429:
		return UsageLimit
	case status == 408 || status >= 500:
		return Outage
	}
	return Crash
}
