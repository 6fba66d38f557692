package acp

import (
	"errors"
	"regexp"
	"strconv"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

const (
	authRequired = -32000
	notACP       = "; check that its command starts it as an Agent Client Protocol server"
)

// failure is an error whose kind is already known.
type failure agent.Failure

func (f *failure) Error() string { return f.Message }

func errorText(refused *sdk.RequestError) string {
	return text.Line(refused.Message+" "+string(refused.Data), 1000)
}

// refusedAs turns the agent's error response into a failure of the given kind, unless the agent asks for a login.
func refusedAs(kind agent.FailureKind, action string, err error) error {
	if refused, ok := errors.AsType[*sdk.RequestError](err); ok && refused.Code != authRequired {
		return &failure{Kind: kind, Message: action + ": " + errorText(refused)}
	}
	return err
}

// The protocol has an error code only for a missing login, so other failures are classified by their text.
var (
	signs = []struct {
		kind  agent.FailureKind
		words func() *regexp.Regexp
	}{
		{agent.BadLogin, text.Pattern(`(?i)(invalid|incorrect|missing) (x-)?api.key|api.key (is )?(not valid|missing|expired)|` +
			`unauthorized|authentication|AuthError`)},
		{agent.BadSetup, text.Pattern(`(?i)\bmodel.*(does not exist|not.?found)`)},
		{agent.UsageLimit, text.Pattern(`(?i)rate.limit|usage limit|quota|too many requests`)},
		{agent.Outage, text.Pattern(`(?i)overloaded|service unavailable|internal server error|bad gateway|` +
			`(cannot|unable to) connect|fetch failed|timed out|ECONN`)},
	}
	status = text.Pattern(`(?i)\b(?:error|status|HTTP|code)\W{1,3}([45]\d\d)\b`)
)

func kindOf(refused *sdk.RequestError) agent.FailureKind {
	if refused.Code == authRequired {
		return agent.BadLogin
	}
	said := errorText(refused)
	if kind := agent.Classify(0, said); kind == agent.NoCredit {
		return kind
	}
	for _, sign := range signs {
		if sign.words().MatchString(said) {
			return sign.kind
		}
	}
	// Gemini CLI sends the HTTP status as the code.
	code := refused.Code
	if m := status().FindStringSubmatch(said); m != nil && code < 0 {
		code, _ = strconv.Atoi(m[1]) // They are three digits.
	}
	return agent.Classify(code, said)
}

// classify describes the error that ended a turn. A crash before the session opened would fail every task, so it is BadSetup.
func classify(err error, program string, exit agent.Exit, opened bool) *agent.Failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return (*agent.Failure)(known)
	}
	failed := exit.Crash(program)
	if refused, ok := errors.AsType[*sdk.RequestError](err); ok {
		failed = &agent.Failure{Kind: kindOf(refused), Message: errorText(refused)}
	} else if !opened {
		failed.Message += notACP
	}
	if !opened && failed.Kind == agent.Crash {
		failed.Kind = agent.BadSetup
	}
	return failed
}
