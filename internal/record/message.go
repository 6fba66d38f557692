package record

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/task"
)

// MaxMessage is the size of the longest message. Together a task's messages may be as long as [MaxText].
const MaxMessage = 1 << 20

// Message is something that a person has told a task.
type Message struct {
	Text string       `json:"text"`
	By   access.Actor `json:"by,omitempty"`
	Time time.Time    `json:"time,omitzero"`
	// During is the attempt that was going when it came, and SentIn the first whose agent was given it. Either may be 0.
	During int `json:"during,omitempty"`
	SentIn int `json:"sent_in,omitempty"`
	// Dropped says that it belongs to a follow-up which was given up or undone.
	Dropped bool `json:"dropped,omitempty"`
}

// Unsent reports whether the message still has to reach the agent.
func (m Message) Unsent() bool { return m.SentIn == 0 && !m.Dropped }

// Messages are those of one task, oldest first.
type Messages []Message

// Texts lists what the messages say, but for those that were dropped.
func (ms Messages) Texts() []string { return ms.texts(func(m Message) bool { return !m.Dropped }) }

// Sent is [Messages.Texts] for those that the agent has been given.
func (ms Messages) Sent() []string {
	return ms.texts(func(m Message) bool { return !m.Dropped && !m.Unsent() })
}

// Unsent is [Messages.Texts] for the others.
func (ms Messages) Unsent() []string { return ms.texts(Message.Unsent) }

func (ms Messages) texts(wanted func(Message) bool) []string {
	texts := []string{}
	for _, m := range ms {
		if wanted(m) {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// EndsDropped reports whether the last message that an agent was given has been dropped. That agent's conversation is then about work that is gone.
func (ms Messages) EndsDropped() bool {
	for _, m := range slices.Backward(ms) {
		if m.SentIn > 0 {
			return m.Dropped
		}
	}
	return false
}

// MarkSent notes that the agent of an attempt has been given all of them.
func (ms Messages) MarkSent(attempt int) {
	for i := range ms {
		if ms[i].Unsent() {
			ms[i].SentIn = attempt
		}
	}
}

// AddMessage checks what a person has written, and adds it to the task's messages.
func (t *Task) AddMessage(said string, by access.Actor) error {
	m := Message{Text: strings.TrimSpace(said), By: by, Time: time.Now().UTC()}
	switch {
	case len(said) > MaxMessage:
		return fault.Usage.Errorf("the message is over %d MiB; commit it as a file and name that instead", MaxMessage>>20)
	case m.Text == "":
		return fault.Usage.Errorf("the message is empty")
	case !utf8.ValidString(said) || strings.ContainsRune(said, 0):
		return fault.Usage.Errorf("the message is not plain text; save it as UTF-8")
	case len(strings.Join(t.Messages.Texts(), ""))+len(m.Text) > MaxText:
		return fault.Usage.Errorf("the messages of task %d would be over %d MiB together; go on in a new task", t.ID, MaxText>>20)
	}
	if t.Status == task.InProgress {
		m.During = t.Attempts
	}
	t.Messages = append(t.Messages, m)
	return nil
}
