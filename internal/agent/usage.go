package agent

import "math"

// Usage is the tokens and the money that a model has used.
type Usage struct {
	// InputTokens includes CachedTokens.
	InputTokens  int64 `json:"input_tokens"`
	CachedTokens int64 `json:"cached_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// USD is nil where the provider reports no cost.
	USD *float64 `json:"cost_usd"`
}

// Dollars is the cost, or 0 if none was reported.
func (u Usage) Dollars() float64 {
	if u.USD == nil {
		return 0
	}
	return *u.USD
}

// Plus is the sum of two usages. It never falls: a part below zero counts as nothing, and a count does not wrap around.
func (u Usage) Plus(other Usage) Usage {
	u, other = u.nonNegative(), other.nonNegative()
	other.InputTokens = min(other.InputTokens, math.MaxInt64-u.InputTokens)
	other.CachedTokens = min(other.CachedTokens, math.MaxInt64-u.CachedTokens)
	other.OutputTokens = min(other.OutputTokens, math.MaxInt64-u.OutputTokens)
	return u.add(other, 1)
}

// Since returns how much the running total u has grown since before. A total that went down
// is taken to have restarted at zero. No part is negative, since that would raise a cost limit.
func (u Usage) Since(before Usage) Usage {
	if u.InputTokens >= before.InputTokens && u.OutputTokens >= before.OutputTokens && u.Dollars() >= before.Dollars() {
		u = u.add(before, -1)
	}
	return u.nonNegative()
}

func (u Usage) nonNegative() Usage {
	u.InputTokens, u.CachedTokens, u.OutputTokens = max(u.InputTokens, 0), max(u.CachedTokens, 0), max(u.OutputTokens, 0)
	if u.Dollars() < 0 {
		u.USD = nil
	}
	return u
}

func (u Usage) add(other Usage, sign int64) Usage {
	u.InputTokens += sign * other.InputTokens
	u.CachedTokens += sign * other.CachedTokens
	u.OutputTokens += sign * other.OutputTokens
	if other.USD != nil {
		u.USD = new(u.Dollars() + float64(sign)**other.USD)
	}
	return u
}

// Tokens counts those that were read, cached or not, and those that were written.
func (u Usage) Tokens() int64 {
	return u.InputTokens + min(u.OutputTokens, math.MaxInt64-u.InputTokens)
}

// Budget is how much may be spent. A part that is zero sets no bound.
type Budget struct {
	USD    float64 `json:"budget_usd,omitempty"`
	Tokens int64   `json:"budget_tokens,omitempty"`
}

// Less returns what is left of b after spending. It reports false if a part is used up.
func (b Budget) Less(spent Usage) (Budget, bool) {
	left := true
	if b.USD != 0 {
		b.USD -= spent.Dollars()
		left = b.USD > 0
	}
	if b.Tokens != 0 {
		b.Tokens -= spent.Tokens()
		left = left && b.Tokens > 0
	}
	return b, left
}

// Payer says whose account an agent's turns are charged to.
type Payer struct {
	// Name is such as "your Claude subscription". It is "" where belay cannot tell.
	Name string
	// Overridden, if set, warns of a key in the environment that takes the place of a subscription.
	Overridden string
}

// ByKey is the payer for a key in the named variable. subscription is the one that the key overrides, or "".
func ByKey(variable, subscription string) Payer {
	payer := Payer{Name: "the API key in " + variable}
	if subscription != "" {
		payer.Overridden = variable + " is set, so this is billed by the token and not to " + subscription + "; to use that, run: unset " + variable
	}
	return payer
}
