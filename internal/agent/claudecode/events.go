package claudecode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// event is the part of a stream-json line that belay reads.
type event struct {
	Type           string `json:"type"`
	Subtype        string `json:"subtype"`
	SessionID      string `json:"session_id"`
	Model          string `json:"model"`
	PermissionMode string `json:"permissionMode"`
	Message        struct {
		ID      string  `json:"id"`
		Content content `json:"content"`
		Usage   struct {
			Input      int64 `json:"input_tokens"`
			CacheRead  int64 `json:"cache_read_input_tokens"`
			CacheWrite int64 `json:"cache_creation_input_tokens"`
			Output     int64 `json:"output_tokens"`
		} `json:"usage"`
	} `json:"message"`
	// Error is the class of a failed request, in api_retry and assistant events.
	Error       string `json:"error"`
	ErrorStatus int    `json:"error_status"`
	Attempt     int    `json:"attempt"`
	RateLimit   struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
	} `json:"rate_limit_info"`

	// A failed request still has the subtype "success": IsError decides.
	IsError        looseBool `json:"is_error"`
	Result         string    `json:"result"`
	Errors         []string  `json:"errors"`
	APIStatus      int       `json:"api_error_status"`
	TerminalReason string    `json:"terminal_reason"`
	StartupFailure string    `json:"startup_failure_reason"`
	Denials        []denied  `json:"permission_denials"`
	TotalCost      *float64  `json:"total_cost_usd"`
	ModelUsage     map[string]struct {
		Input      int64 `json:"inputTokens"`
		CacheRead  int64 `json:"cacheReadInputTokens"`
		CacheWrite int64 `json:"cacheCreationInputTokens"`
		Output     int64 `json:"outputTokens"`
	} `json:"modelUsage"`
}

// looseBool is true for any JSON value except false and null.
type looseBool bool

func (a *looseBool) UnmarshalJSON(data []byte) error {
	*a = string(data) != "false" && string(data) != "null"
	return nil
}

// content is a list of blocks, or a string that stands for one text block.
type content []block

type block struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Name  string `json:"name"`
	Input struct {
		Command  string `json:"command"`
		FilePath string `json:"file_path"`
		Pattern  string `json:"pattern"`
		URL      string `json:"url"`
	} `json:"input"`
	Content content `json:"content"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	var plain string
	if json.Unmarshal(data, &plain) == nil {
		*c = content{{Type: "text", Text: plain}}
		return nil
	}
	// Blocks are only displayed, so one of an unknown shape must not make the whole event unreadable.
	_ = json.Unmarshal(data, (*[]block)(c))
	return nil
}

// reader gathers a turn's events. One process can print several results; the last counts.
type reader struct {
	turn       agent.Turn
	session    string
	model      string
	mode       string
	result     *event
	errorClass string
	resetAt    time.Time
	hopeless   *agent.Failure
	// used sums the requests so far, and counted has their ids. It lacks the cost and some output, which only a result has.
	used    agent.Usage
	counted map[string]bool
}

func newReader(turn agent.Turn) *reader {
	return &reader{turn: turn, session: turn.Resume.ID, counted: map[string]bool{}}
}

func (r *reader) read(line []byte) agent.Progress {
	var e event
	if err := json.Unmarshal(line, &e); err != nil && e.Type == "" {
		r.turn.Say(string(line))
		return agent.Unchanged
	}
	switch e.Type {
	case "system":
		return r.system(e)
	case "rate_limit_event":
		if e.RateLimit.Status == "rejected" && e.RateLimit.ResetsAt > 0 {
			r.resetAt = time.Unix(e.RateLimit.ResetsAt, 0)
		}
	case "assistant":
		r.errorClass = e.Error
		r.show(e.Message.Content, r.turn.Do)
		r.count(e)
		return agent.Busy
	case "user":
		r.show(e.Message.Content, r.turn.Say)
		// The CLI has no limit of tokens. A tool has just returned, so none is cut short.
		if _, left := r.turn.Budget.Less(r.used); !left {
			r.hopeless = &agent.Failure{Kind: agent.OverBudget, Message: "the budget is spent"}
			return agent.Hopeless
		}
	case "result":
		r.result = &e
		return agent.Answered
	}
	return agent.Unchanged
}

// count adds a request's tokens. Each block of an answer comes as an event of its own, with the same id.
func (r *reader) count(e event) {
	if used := e.Message.Usage; !r.counted[e.Message.ID] {
		r.counted[e.Message.ID] = true
		r.used = r.used.Plus(agent.Usage{InputTokens: used.Input + used.CacheRead + used.CacheWrite, CachedTokens: used.CacheRead, OutputTokens: used.Output})
	}
}

func (r *reader) system(e event) agent.Progress {
	switch e.Subtype {
	case "init":
		r.session, r.model, r.mode = e.SessionID, e.Model, e.PermissionMode
		r.turn.Began(e.SessionID)
		return agent.Busy
	case "api_retry":
		r.turn.Do(fmt.Sprintf("retrying a model request (%s, status %d)", e.Error, e.ErrorStatus))
		// One retry may be a token refresh. The CLI would go on for three minutes.
		if e.ErrorStatus == 401 && e.Attempt > 1 {
			r.hopeless = &agent.Failure{Kind: agent.BadLogin, Message: "the provider rejected the login (401)"}
			return agent.Hopeless
		}
	}
	return agent.Unchanged
}

func (r *reader) show(blocks content, say func(string)) {
	for _, b := range blocks {
		switch b.Type {
		case "text":
			say(b.Text)
		case "tool_use":
			if b.Name == "Bash" {
				b.Name = "$"
			}
			say(b.Name + " " + cmp.Or(b.Input.Command, b.Input.FilePath, b.Input.Pattern, b.Input.URL))
		case "tool_result":
			r.show(b.Content, say)
		}
	}
}

func (r *reader) reply(exit agent.Exit) agent.Reply {
	reply := agent.Reply{Model: r.model, Ended: exit.Ended, Conversation: agent.Conversation{ID: r.session, Total: r.turn.Resume.Total}}
	if r.result == nil {
		reply.Failure = cmp.Or(r.hopeless, exit.Crash(Program))
		reply.Usage, reply.Conversation.Total = r.used, reply.Conversation.Total.Plus(r.used)
		return reply
	}
	// A turn that reached no model reports nothing, not the total so far.
	if len(r.result.ModelUsage) > 0 {
		total := agent.Usage{USD: r.result.TotalCost}
		for _, used := range r.result.ModelUsage {
			total.InputTokens += used.Input + used.CacheRead + used.CacheWrite
			total.CachedTokens += used.CacheRead
			total.OutputTokens += used.Output
		}
		reply.Usage = total.Since(r.turn.Resume.Total)
		reply.Conversation.Total = total
	}
	if !r.result.IsError {
		reply.Denial = r.denial()
		reply.Message = text.Tail(strings.TrimSpace(r.result.Result), agent.MaxMessage)
		return reply
	}
	message := cmp.Or(r.result.Result, strings.Join(r.result.Errors, "; "), r.result.TerminalReason, r.result.Subtype)
	reply.Failure = &agent.Failure{Kind: r.failureKind(message), Message: text.Head(message, 2000)}
	if reply.Failure.Kind == agent.UsageLimit {
		reply.Failure.ResetAt = r.resetAt
	}
	return reply
}

func (r *reader) failureKind(message string) agent.FailureKind {
	byStatus := agent.Classify(r.result.APIStatus, message)
	switch {
	case r.result.Subtype == "error_max_budget_usd":
		return agent.OverBudget
	case r.result.StartupFailure != "":
		return startupKind(r.result.StartupFailure)
	case byStatus == agent.NoCredit:
		return byStatus
	}
	switch r.errorClass {
	case "rate_limit":
		return agent.UsageLimit
	case "server_error", "overloaded":
		return agent.Outage
	case "authentication_failed":
		return agent.BadLogin
	case "billing_error":
		return agent.NoCredit
	case "model_not_found":
		return agent.BadSetup
	}
	return byStatus
}

// startupKind sorts the reasons why the CLI does not start. It has not seen the task yet, so any that is not listed would stop every task.
func startupKind(reason string) agent.FailureKind {
	switch reason {
	case "resume_target_not_found", "session_held_by_background", "worktree_resume_refused":
		return agent.Forgotten
	case "org_config_required_unavailable", "remote_settings_required_unavailable", "worktree_unverified":
		return agent.Outage
	case "gateway_signin_required", "org_signin_ended", "org_config_refused":
		return agent.BadLogin
	}
	return agent.BadSetup
}
