package text

import (
	"regexp"
	"sync"
)

// Pattern compiles a regular expression when it is first used. belay starts at every hook and push, and most starts use none.
func Pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}
