package tasklist

import (
	"cmp"
	"fmt"
	"strings"
)

// entry is a task as its file has it.
type entry struct {
	Draft
	line int
	id   string
	// bareTitle is the title without its number and marks, if it has any.
	bareTitle string
	// dependencies are names, and follows are indexes of other entries. The task waits for both.
	dependencies []node
	follows      []int
	finished     bool
	author       author
	remarks      []Remark
}

// author is who wrote an entry, which decides how it is read.
type author int

const (
	// person wrote it for belay, and can correct it. What belay cannot use is an error.
	person author = iota
	// tool wrote it for its own use. What belay cannot use is a remark.
	tool
	// tracker is a tool that never renumbers its tasks.
	tracker
)

// Remark is something that a person should know about how a line was read.
type Remark struct {
	Line int    `json:"line"`
	Text string `json:"text"`
}

func (e *entry) remark(line int, format string, args ...any) {
	e.remarks = append(e.remarks, Remark{line, fmt.Sprintf(format, args...)})
}

// cannotUse returns a problem as an error that ends with advice, or records it as a remark that ends with the outcome.
func (e *entry) cannotUse(line int, problem, advice, outcome string) error {
	if e.author == person {
		return errorAt(line, "%s; %s", problem, advice)
	}
	e.remark(line, "%s; %s", problem, outcome)
	return nil
}

// name is the title that stays the same when the file is renumbered.
func (e *entry) name() string { return cmp.Or(e.bareTitle, e.Title) }

// addParagraph adds to the description.
func (e *entry) addParagraph(paragraph string) {
	e.Description = strings.Trim(e.Description+"\n\n"+paragraph, "\n")
}
