package modelserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"
)

// Step is the answer to one model request. It sets exactly one of Shell, Text, Tool, Status and Cut.
type Step struct {
	// Shell calls the client's own shell tool with this command.
	Shell string `json:"shell,omitempty"`
	// Text ends the turn with this message.
	Text string `json:"text,omitempty"`
	// Tool calls the named tool with Input, which defaults to an empty object.
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	// Status answers with Body, which defaults to the API's usual error for that status.
	Status int    `json:"status,omitempty"`
	Body   string `json:"body,omitempty"`
	// Cut drops the connection partway through the response.
	Cut bool `json:"cut,omitempty"`

	// When is a pattern that the request must match. One that does not is refused, and leaves the step for the next.
	When *regexp.Regexp `json:"when,omitempty"`
	// Headers are added to the response, whatever its kind.
	Headers map[string]string `json:"headers,omitempty"`
	// Delay holds the response back, unless the client leaves first.
	Delay Duration `json:"delay,omitempty"`
	// Repeat is how many requests the step answers; zero means one.
	Repeat int `json:"repeat,omitempty"`
	// Think is how many tokens the model thinks first. A request that leaves it no more room gets an answer that is cut off.
	Think int `json:"think,omitempty"`
	// Usage replaces the default of 100 input and 20 output tokens.
	Usage *Usage `json:"usage,omitempty"`
}

// Usage is the token count that a response reports.
type Usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

// Duration is a time.Duration that a script writes as "2s".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) {
	return []byte(time.Duration(d).String()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// ParseScript reads a JSON array of steps, or one step a line.
// An unknown field or a contradictory step is an error.
func ParseScript(script []byte) ([]Step, error) {
	if bytes.HasPrefix(bytes.TrimSpace(script), []byte("[")) {
		var items []json.RawMessage
		if err := json.Unmarshal(script, &items); err != nil {
			return nil, fmt.Errorf("parse script: %w", err)
		}
		script = nil
		for _, item := range items {
			script = append(append(script, item...), '\n')
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(script))
	decoder.DisallowUnknownFields()
	var steps []Step
	for {
		var step Step
		err := decoder.Decode(&step)
		if errors.Is(err, io.EOF) {
			return steps, nil
		}
		if err == nil {
			err = step.validate()
		}
		if err != nil {
			return nil, fmt.Errorf("parse script: step %d: %w", len(steps)+1, err)
		}
		steps = append(steps, step)
	}
}

func (s Step) validate() error {
	kinds := 0
	for _, set := range []bool{s.Shell != "", s.Text != "", s.Tool != "", s.Status != 0, s.Cut} {
		if set {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return errors.New("want exactly one of shell, text, tool, status and cut")
	case s.Input != nil && s.Tool == "":
		return errors.New("input needs a tool")
	case s.Body != "" && s.Status == 0:
		return errors.New("body needs a status")
	case s.Status != 0 && (s.Status < 200 || s.Status > 599):
		return fmt.Errorf("status %d is not between 200 and 599", s.Status)
	case s.Repeat < 0 || s.Delay < 0:
		return errors.New("repeat and delay cannot be negative")
	}
	return nil
}
