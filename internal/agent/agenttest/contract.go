package agenttest

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/proctest"
	"github.com/belay-run/belay/internal/text"
)

type step = modelserver.Step

var fresh agent.Conversation

// Run holds s to the contract.
func Run(t *testing.T, s Subject) {
	for name, clause := range map[string]func(*testing.T){
		"works and answers":     s.worksAndAnswers,
		"resumes":               s.resumes,
		"sorts failures":        s.sortsFailures,
		"reports its own death": s.reportsDeath,
		"takes a long prompt":   s.takesLongPrompt,
		"stops when cancelled":  s.stopsWhenCancelled,
	} {
		if s.InProcess && name == "reports its own death" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clause(t)
		})
	}
}

func (s Subject) worksAndAnswers(t *testing.T) {
	const answer = "Voilà, a \"file\".\n\nTASK_DONE"
	session := s.Start(t, step{Shell: "echo work >made.txt; echo sum=$((40 + 2)) >&2"}, step{Text: answer})
	reply := session.Answer("Make a file.", fresh)

	if reply.Message != answer || reply.Ended != 0 {
		t.Errorf("reply = %+v, want the message %q and no process ended", reply, answer)
	}
	if _, err := os.Stat(filepath.Join(session.Dir, "made.txt")); err != nil {
		t.Error(err)
	}
	contains(t, "what the agent heard", session.Heard(), "Make a file.")
	contains(t, "the transcript", session.Log.String(), "sum=42", answer)
	contains(t, "the activity", session.Activity.String(), "TASK_DONE")
	if s.HasModel {
		contains(t, "the activity", session.Activity.String(), "made.txt")
	}
}

func (s Subject) resumes(t *testing.T) {
	session := s.Start(t,
		step{Text: "Answer one.", Usage: &modelserver.Usage{InputTokens: 100, OutputTokens: 20}},
		step{Text: "Answer two.", Usage: &modelserver.Usage{InputTokens: 300, OutputTokens: 60}})
	first := session.Answer("Prompt one.", fresh)
	second := session.Answer("Prompt two.", first.Conversation)

	if second.Message != "Answer two." {
		t.Errorf("the second message is %q", second.Message)
	}
	if !s.HasModel {
		if second.Conversation != fresh || second.Usage != (agent.Usage{}) {
			t.Errorf("reply = %+v, want no conversation and no usage", second)
		}
		return
	}
	if id := first.Conversation.ID; id == "" || second.Conversation.ID != id || session.Began.String() != id+"\n"+id+"\n" {
		t.Errorf("the conversations are %q and %q, and began as %q", id, second.Conversation.ID, &session.Began)
	}
	contains(t, "what the agent heard", session.Heard(), "Prompt one.", "Answer one.", "Prompt two.")
	if u := second.Usage; u.InputTokens != 300 || u.OutputTokens != 60 {
		t.Errorf("the second turn used %+v, want only its own 300 and 60 tokens", u)
	}
	if one, two := first.Usage.Dollars(), second.Usage.Dollars(); (one > 0) != s.ReportsCost || math.Abs(two-3*one) > 1e-9 {
		t.Errorf("the turns cost $%g and $%g; want the second thrice the first, and a cost: %t", one, two, s.ReportsCost)
	}
	session.Fail(agent.Forgotten, "Go.", agent.Conversation{ID: "00000000-0000-4000-8000-000000000000"})
}

func (s Subject) sortsFailures(t *testing.T) {
	for status, kind := range map[int]agent.FailureKind{
		400: agent.Crash, 401: agent.BadLogin, 404: agent.BadSetup, 429: agent.UsageLimit, 500: agent.Outage, 529: agent.Outage,
	} {
		if !s.HasModel {
			kind = agent.Crash
		}
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			s.Start(t, step{Status: status, Repeat: 20, Headers: s.ErrorHeaders}).Fail(kind, "Go.", fresh)
		})
	}
}

func (s Subject) reportsDeath(t *testing.T) {
	s.Start(t, step{Shell: "kill -KILL $PPID"}).Fail(agent.Crash, "Go.", fresh)
}

func (s Subject) takesLongPrompt(t *testing.T) {
	prompt := "START " + strings.Repeat("0123456789abcde ", 2<<20/16) + "END"
	session := s.Start(t, step{Text: "TASK_DONE"})
	if s.MaxPrompt > 0 {
		contains(t, "the refusal", session.Fail(agent.Crash, prompt, fresh).Message, strconv.Itoa(s.MaxPrompt))
		prompt = prompt[len(prompt)-s.MaxPrompt:]
	}
	session.Answer(prompt, fresh)
	if !strings.Contains(session.Heard(), prompt) {
		t.Errorf("the agent heard %d bytes, without the whole prompt", len(session.Heard()))
	}
}

func (s Subject) stopsWhenCancelled(t *testing.T) {
	// An agent that sees its command die may ask the model once more before it ends too, so the answer is there twice.
	back := step{Text: "Back again."}
	session := s.Start(t, step{Shell: "echo $$ >pid.new; mv pid.new pid; exec sleep 600"}, back, back)
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	stopped := errors.New("stopped by the test")
	var pid []byte
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			var err error
			if pid, err = os.ReadFile(filepath.Join(session.Dir, "pid")); err == nil {
				cancel(stopped)
			}
		}
	}()
	reply, err := session.Try(ctx, "Wait a while.", fresh)
	cancel(nil)
	<-watched
	if !errors.Is(err, stopped) {
		t.Fatalf("error %v, want the context's cause\n%s", err, &session.Log)
	}
	if proctest.Alive(t, string(pid)) {
		t.Error("the agent's command is still running")
	}
	if s.HasModel {
		session.Answer("Go on.", reply.Conversation)
		contains(t, "what the agent heard", session.Heard(), "Wait a while.")
	}
}

func contains(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text.Head(got, 2000))
		}
	}
}
