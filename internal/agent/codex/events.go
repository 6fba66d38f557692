package codex

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// event is the part of a line of codex exec --json that belay reads.
type event struct {
	Type     string `json:"type"`
	ThreadID string `json:"thread_id"`
	Message  string `json:"message"`
	Item     struct {
		Type    string `json:"type"`
		Text    string `json:"text"`
		Message string `json:"message"`
		Command string `json:"command"`
		Output  string `json:"aggregated_output"`
		Changes []struct {
			Path string `json:"path"`
			Kind string `json:"kind"`
		} `json:"changes"`
	} `json:"item"`
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
	Usage struct {
		Input  int64 `json:"input_tokens"`
		Cached int64 `json:"cached_input_tokens"`
		Output int64 `json:"output_tokens"`
	} `json:"usage"`
}

// reader gathers a turn's events. Error events also occur in turns that
// succeed, so only the last event of the turn decides.
type reader struct {
	turn    agent.Turn
	thread  string
	message string
	last    *event
}

func newReader(turn agent.Turn) *reader { return &reader{turn: turn, thread: turn.Resume.ID} }

func (r *reader) read(line []byte) agent.Progress {
	var e event
	if err := json.Unmarshal(line, &e); err != nil && e.Type == "" {
		r.turn.Say(string(line))
		return agent.Unchanged
	}
	switch e.Type {
	case "thread.started":
		r.thread = e.ThreadID
		r.turn.Began(e.ThreadID)
	case "item.started":
		if e.Item.Command != "" {
			r.turn.Do("$ " + e.Item.Command)
		}
	case "item.completed":
		if e.Item.Type == "agent_message" {
			r.message = e.Item.Text
			r.turn.Do(e.Item.Text)
		}
		for _, change := range e.Item.Changes {
			r.turn.Do(change.Kind + " " + change.Path)
		}
		r.turn.Say(e.Item.Output + e.Item.Message)
	case "error":
		r.turn.Do(e.Message)
	case "turn.completed", "turn.failed":
		r.last = &e
		return agent.Answered
	}
	return agent.Unchanged
}

func (r *reader) reply(exit agent.Exit) agent.Reply {
	reply := agent.Reply{Ended: exit.Ended, Conversation: agent.Conversation{ID: r.thread, Total: r.turn.Resume.Total}}
	switch {
	case r.last == nil:
		reply.Failure = exit.Crash(Program)
		if r.turn.Resume.ID != "" && strings.Contains(exit.Stderr, "no rollout found") {
			reply.Failure.Kind = agent.Forgotten
		}
	case r.last.Type == "turn.failed":
		reply.Failure = failure(r.last.Error.Message, time.Now())
	default:
		total := agent.Usage{InputTokens: r.last.Usage.Input, CachedTokens: r.last.Usage.Cached, OutputTokens: r.last.Usage.Output}
		reply.Usage = total.Since(r.turn.Resume.Total)
		reply.Conversation.Total = total
		reply.Message = text.Tail(strings.TrimSpace(r.message), agent.MaxMessage)
	}
	return reply
}

var (
	httpStatus = text.Pattern(`^(?:unexpected status|exceeded retry limit, last status:) (\d{3})`)
	resetTime  = text.Pattern(`(?i)try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)`)
	outage     = text.Pattern(`(?i)high demand|at capacity|stream disconnected|connection failed|timed out|error sending request`)
	usageLimit = text.Pattern(`(?i)hit your usage limit|rate limit (exceeded|reached)`)
	badSetup   = text.Pattern(`^To use Codex with your|\bmodel (\S+ )?(does not exist|is not supported)`)
	badLogin   = text.Pattern(`(?i)^missing environment variable|access token could not be refreshed|(log|sign) in again`)
)

// failure classifies the message of a turn.failed event, which has no error code.
func failure(message string, now time.Time) *agent.Failure {
	var code int
	if status := httpStatus().FindStringSubmatch(message); status != nil {
		code, _ = strconv.Atoi(status[1]) // Three digits.
	}
	f := &agent.Failure{Kind: agent.Classify(code, message), Message: text.Head(message, 2000)}
	switch {
	case code != 0 || f.Kind == agent.NoCredit:
	case usageLimit().MatchString(message):
		f.Kind, f.ResetAt = agent.UsageLimit, resetOf(message, now)
	case badSetup().MatchString(message):
		f.Kind = agent.BadSetup
	case badLogin().MatchString(message):
		f.Kind = agent.BadLogin
	case outage().MatchString(message):
		f.Kind = agent.Outage
	}
	return f
}

// resetOf parses the time at which a usage limit ends. Codex prints local time without seconds, and without the date if it is today.
func resetOf(message string, now time.Time) time.Time {
	m := resetTime().FindStringSubmatch(message)
	if m == nil {
		return time.Time{}
	}
	day := m[1] + m[2]
	if day == "" {
		day = now.Format("Jan 2, 2006")
	}
	at, err := time.ParseInLocation("Jan 2, 2006 3:04 PM", day+" "+m[3], now.Location())
	if err != nil {
		return time.Time{}
	}
	return at.Add(time.Minute)
}
