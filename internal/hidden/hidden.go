// Package hidden takes shell commands out of a page or a JSON document, wherever those quote them.
package hidden

import (
	"bytes"
	"encoding/json"
	"html"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Mark stands where a command was.
const Mark = "(hidden)"

// shortest is how much of a command's start counts as a quotation of it, since a long one is often cut.
// A shorter command, such as make, is also an ordinary word.
const shortest = 12

// Commands are those to hide.
type Commands []string

// Add adds commands, each also as it reads on one line, and line by line.
func (c *Commands) Add(commands ...string) {
	for _, command := range commands {
		for _, form := range append(strings.Split(command, "\n"), command, strings.Join(strings.Fields(command), " ")) {
			form = strings.TrimSpace(form)
			if form != "" && !slices.Contains(*c, form) {
				*c = append(*c, form)
			}
		}
	}
}

// InText hides the commands in plain text.
func (c Commands) InText(s string) string {
	var out strings.Builder
	for at := 0; at < len(s); {
		if n := c.quoted(s[at:]); n > 0 {
			out.WriteString(Mark)
			at += n
		} else {
			out.WriteByte(s[at])
			at++
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}

// quoted is the length of the longest quotation that s starts with, or 0.
func (c Commands) quoted(s string) (longest int) {
	for _, command := range c {
		n := 0
		for n < len(command) && n < len(s) && command[n] == s[n] {
			n++
		}
		if n >= shortest {
			longest = max(longest, n)
		}
	}
	return longest
}

var (
	betweenTags = text.Pattern(`>[^<]+`)
	jsonString  = text.Pattern(`("[a-z.]*(?:command|check|setup)":)?("(?:[^"\\]|\\.)*")`)
)

// InHTML hides the commands in the text of a page.
func (c Commands) InHTML(page []byte) []byte {
	return betweenTags().ReplaceAllFunc(page, func(found []byte) []byte {
		plain := html.UnescapeString(string(found[1:]))
		if shown := c.InText(plain); shown != plain {
			return []byte(">" + html.EscapeString(shown))
		}
		return found
	})
}

// InJSON hides the commands in the strings of a compact document. Under a key that is for a command, it hides a short one too.
func (c Commands) InJSON(document []byte) []byte {
	return jsonString().ReplaceAllFunc(document, func(found []byte) []byte {
		parts := jsonString().FindSubmatch(found)
		key := parts[1]
		var plain string
		_ = json.Unmarshal(parts[2], &plain) // The pattern has found a string.
		shown := c.InText(plain)
		if key != nil && slices.Contains(c, plain) {
			shown = Mark
		}
		if shown == plain {
			return found
		}
		quoted, _ := json.Marshal(shown) // Any string can be encoded.
		return append(bytes.Clone(key), quoted...)
	})
}
