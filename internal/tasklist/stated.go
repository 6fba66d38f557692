package tasklist

import (
	"regexp"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// stating finds dependencies that a task states in its text.
type stating struct {
	// phrase captures a list of ids, such as that of "depends on T002, T004-T006".
	phrase func() *regexp.Regexp
	// span captures one id of that list, or the two ends of a range.
	span func() *regexp.Regexp
}

func newStating(opening, id string) stating {
	span := `(` + id + `)(?: ?[-–] ?(` + id + `))?`
	return stating{
		phrase: text.Pattern(`(?im)` + opening + `((?:` + span + `(?:[ ,&+]|and\b|\([^()\n]*\))*)+)`),
		span:   text.Pattern(`(?i)\([^()]*\)|` + span),
	}
}

var (
	statedTaskIDs = newStating(`\b(?:depends(?: on)?|dependenc(?:y|ies)|requires|blocked by|after)[*_: ]+`, taskID)
	// A bare number may be a version or a requirement, so it counts only on a line that starts with a label.
	statedNumbers = newStating(`^[-*_ \t]*(?:depends(?: on)?|dependencies|blocked by)[*_]*:[*_ ]*(?:tasks? )?`, `\d+(?:\.\d+)*`)
)

// followStated makes each entry follow the earlier ones that its text names.
// Such files are in the order of work, so waiting for a later task could close a cycle.
func followStated(entries []entry, stated stating) {
	earlier := map[string]int{}
	for i := range entries {
		e := &entries[i]
		for _, phrase := range stated.phrase().FindAllStringSubmatch(e.Title+"\n"+e.Description, -1) {
			for _, span := range stated.span().FindAllStringSubmatch(phrase[1], -1) {
				e.followSpan(span[1], span[2], earlier)
			}
		}
		earlier[normalize(e.id)] = i
	}
}

// followSpan makes e follow the entries from the id first to the id last, which may be "".
func (e *entry) followSpan(first, last string, earlier map[string]int) {
	if first == "" || e.holds(first) {
		return
	}
	if last == "" {
		last = first
	}
	from, hasFirst := holder(first, earlier)
	to, hasLast := holder(last, earlier)
	if !hasFirst || !hasLast {
		e.remark(e.line, "it names %s, which is no earlier task of this file; the task does not wait for it", quote(last))
		return
	}
	for i := from; i <= to; i++ {
		e.follows = append(e.follows, i)
	}
}

// holds reports whether id is that of e, or of a part of it.
func (e *entry) holds(id string) bool {
	return strings.HasPrefix(normalize(id)+".", normalize(e.id)+".")
}

// holder returns the index of the entry that has id, or of the one that has it as a part.
func holder(id string, indexes map[string]int) (index int, found bool) {
	id = normalize(id)
	for {
		index, found = indexes[id]
		dot := strings.LastIndex(id, ".")
		if found || dot < 0 {
			return index, found
		}
		id = id[:dot]
	}
}
