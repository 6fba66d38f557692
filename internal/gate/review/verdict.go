package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxStarts bounds the search for the brace that opens the verdict.
const maxStarts = 2000

// inside matches what comes before a member of an object or a list.
var inside = text.Pattern(`("\s*:|\[|[}"]\s*,)$`)

// once is a field that must not be given twice: encoding/json would keep the last.
type once[T any] struct {
	value T
	set   bool
}

func (o *once[T]) UnmarshalJSON(data []byte) error {
	if o.set {
		return errors.New("a key is given twice")
	}
	o.set = true
	return json.Unmarshal(data, &o.value)
}

type verdictJSON struct {
	Verdict  once[string]
	Summary  string
	Findings once[[]struct {
		Severity      once[string]
		File, Message string
		Line          json.RawMessage
	}]
}

// ParseVerdict reads the JSON object that ends a reviewer's answer to prompt. An approval that is
// quoted, or that also appears in the prompt, does not count: the agent may have written it.
func ParseVerdict(answer, prompt string) (task.Opinion, error) {
	object, err := lastObject(answer)
	if err != nil {
		return task.Opinion{}, err
	}
	var said verdictJSON
	if err := json.Unmarshal([]byte(object), &said); err != nil {
		return task.Opinion{}, fmt.Errorf("its last object is no verdict: %w", err)
	}
	opinion := task.Opinion{Verdict: task.Verdict(strings.ToLower(said.Verdict.value)), Summary: said.Summary, Findings: []task.Finding{}}
	approves := opinion.Verdict == task.Approve
	if !approves && opinion.Verdict != task.RequestChanges {
		return task.Opinion{}, errors.New(`its last object has neither "approve" nor "request_changes" as its verdict`)
	}
	for _, f := range said.Findings.value {
		finding := task.Finding{Severity: task.Severity(strings.ToLower(f.Severity.value)), File: f.File, Message: f.Message}
		if !slices.Contains([]task.Severity{task.Blocker, task.Major, task.Minor, task.Nit}, finding.Severity) {
			if approves {
				return task.Opinion{}, fmt.Errorf("it approves with a finding of the unknown severity %q", finding.Severity)
			}
			finding.Severity = task.Major
		}
		// A line may come as 12, "12", "12-14" or null.
		_, _ = fmt.Sscanf(strings.Trim(string(f.Line), `"`), "%d", &finding.Line)
		opinion.Findings = append(opinion.Findings, finding)
	}
	switch {
	case !approves:
	case slices.ContainsFunc(opinion.Findings, func(f task.Finding) bool { return f.Severity.Serious() }):
		opinion.Verdict = task.RequestChanges
		opinion.Summary = strings.TrimSpace("The reviewer approved, but listed a serious finding. " + opinion.Summary)
	case strings.Contains(squeeze(prompt), squeeze(object)):
		return task.Opinion{}, errors.New("its approval repeats text from the change itself")
	}
	return opinion, nil
}

// lastObject returns the JSON object that answer ends with, bare or in a code fence.
func lastObject(answer string) (string, error) {
	body := strings.TrimSpace(answer)
	if body == "" {
		return "", errors.New("it is empty")
	}
	for _, fence := range []string{"```", "~~~"} {
		if strings.HasSuffix(body, fence) {
			body = strings.TrimSpace(strings.TrimRight(body, fence[:1]))
		}
	}
	data, start := []byte(body), len(body)
	for range maxStarts {
		if start = strings.LastIndexByte(body[:start], '{'); start < 0 {
			break
		}
		if !json.Valid(data[start:]) {
			continue
		}
		lead := strings.TrimSpace(body[strings.LastIndexByte(body[:start], '\n')+1 : start])
		if strings.IndexAny(lead, "+->") == 0 {
			return "", errors.New("it ends with a quotation")
		}
		if inside().MatchString(strings.TrimSpace(body[:start])) {
			return "", errors.New("it ends inside another object")
		}
		return body[start:], nil
	}
	return "", errors.New("it does not end with a JSON object")
}

// squeeze drops white space, and the marks that a diff puts before a line.
func squeeze(s string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r == '+' || r == '-' {
			return -1
		}
		return r
	}, s)
}
