package review

import (
	"strings"

	"github.com/belay-run/belay/internal/text"
)

const fileStart = "diff --git "

// Excerpt is a section of a change, or a piece of one.
type Excerpt struct{ Heading, Text string }

// Parts splits the change into parts of at most size bytes, between files where it can.
func (c *Change) Parts(size int) [][]Excerpt {
	parts, room := [][]Excerpt{nil}, size
	for _, s := range c.sections {
		heading := s.heading
		for rest := s.text.String(); rest != ""; {
			end := cut(rest, room, room == size)
			if end > 0 {
				parts[len(parts)-1] = append(parts[len(parts)-1], Excerpt{heading, rest[:end]})
				heading = continued(s, len(rest)-end)
			}
			if rest, room = rest[end:], room-end; rest != "" {
				parts, room = append(parts, nil), size
			}
		}
	}
	return parts
}

// cut returns how much of rest to put into room bytes. Only an empty part
// takes a piece of a file.
func cut(rest string, room int, empty bool) int {
	if len(rest) <= room {
		return len(rest)
	}
	if end := strings.LastIndex(rest[:room], "\n"+fileStart); end >= 0 || !empty {
		return end + 1
	}
	if end := strings.LastIndexByte(rest[:room], '\n'); end >= 0 {
		return end + 1
	}
	return max(len(text.Head(rest, room)), 1)
}

// continued heads the last left bytes of a section, and names the file that they begin in.
func continued(s *section, left int) string {
	all := s.text.String()
	before := all[:len(all)-left]
	start := strings.LastIndex(before, "\n"+fileStart) + 1
	if !strings.HasPrefix(before[start:], fileStart) || strings.HasPrefix(all[len(before):], fileStart) {
		return s.heading + ", continued"
	}
	return s.heading + ", continued within " + text.Line(strings.SplitN(all[start+len(fileStart):], "\n", 2)[0], 500)
}
