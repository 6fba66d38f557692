package transcript

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// headingMark starts the line that begins a section. No other line of a transcript starts so.
const headingMark = "== "

// Step is the part of an attempt that a section belongs to.
type Step string

// The steps.
const (
	Setup  Step = "setup"
	Turn   Step = "turn"
	Review Step = "review"
	Check  Step = "check"
)

// promptTitle is the title of the section with what a model was told.
const promptTitle = "prompt"

// Heading begins a section.
type Heading struct {
	Step Step
	// Number counts the turns or the reviews. It is 0 for other steps.
	Number int
	// Title is who answers, or the command that runs.
	Title string
}

func (h Heading) String() string {
	if h.Number == 0 {
		return fmt.Sprintf("%s: %s", h.Step, h.Title)
	}
	return fmt.Sprintf("%s %d: %s", h.Step, h.Number, h.Title)
}

// IsPrompt reports a section that holds what a model was told.
func (h Heading) IsPrompt() bool { return h.Number > 0 && h.Title == promptTitle }

// Begin starts a section.
func (f *File) Begin(h Heading) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.begin(h)
}

// Prompt records what a model is told, and starts the section with its answer.
func (f *File) Prompt(step Step, number int, prompt, answerer string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.begin(Heading{step, number, promptTitle})
	f.write(f.quote([]byte(prompt)))
	f.begin(Heading{step, number, answerer})
}

func (f *File) begin(h Heading) {
	f.write([]byte("\n" + headingMark))
	// A command may have several lines, and those after the first are ordinary text.
	f.marked = notAtStart
	f.write(f.quote([]byte(h.String() + "\n")))
}

// notAtStart is the value of File.marked in a line that cannot be a heading.
const notAtStart = -1

// quote returns p with "==> " at the start of each line that would pass for a heading.
func (f *File) quote(p []byte) []byte {
	quoted := make([]byte, 0, len(p))
	for _, b := range p {
		switch {
		case b == '\n':
			f.marked = 0
		case f.marked == notAtStart || b != headingMark[f.marked]:
			f.marked = notAtStart
		case f.marked == len(headingMark)-1:
			quoted = append(quoted, '>')
			f.marked = notAtStart
		default:
			f.marked++
		}
		quoted = append(quoted, b)
	}
	return quoted
}

// Section is a heading, and the text up to the next.
type Section struct {
	Heading
	Text string
}

// Split returns a transcript's last sections, at most limit of them and oldest first, and the text before those.
func Split(transcript string, limit int) (start string, sections []Section) {
	for end := len(transcript); len(sections) < limit; {
		if end = strings.LastIndex(transcript[:end], "\n"+headingMark); end < 0 {
			break
		}
		line, body, _ := strings.Cut(transcript[end+1+len(headingMark):], "\n")
		if heading, ok := parseHeading(line); ok {
			sections = append(sections, Section{heading, body})
			transcript = transcript[:end]
		}
	}
	slices.Reverse(sections)
	return transcript, sections
}

// parseHeading undoes [Heading.String]. In an old transcript, a line can start with the mark and not be a heading.
func parseHeading(line string) (Heading, bool) {
	name, title, ok := strings.Cut(line, ": ")
	step, digits, _ := strings.Cut(name, " ")
	number, _ := strconv.Atoi(digits) // It is 0 where there is none.
	h := Heading{Step(step), number, title}
	return h, ok && h.String() == line && slices.Contains([]Step{Setup, Turn, Review, Check}, h.Step)
}
