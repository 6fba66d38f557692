package salvage

import (
	"iter"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// reach is all that writing some paths can destroy: the paths themselves, what
// lies below them, and a file that stands where they need a directory.
type reach struct{ paths, above map[text.Raw]bool }

func newReach(paths []text.Raw) reach {
	r := reach{paths: map[text.Raw]bool{}, above: map[text.Raw]bool{}}
	for _, path := range paths {
		r.paths[name(path)] = true
		for dir := range directories(path) {
			r.above[dir] = true
		}
	}
	return r
}

func (r reach) covers(path text.Raw) bool {
	for dir := range directories(path) {
		if r.paths[dir] {
			return true
		}
	}
	return r.paths[name(path)] || r.above[name(path)]
}

// directories yields those that path lies in, outermost first.
func directories(path text.Raw) iter.Seq[text.Raw] {
	return func(yield func(text.Raw) bool) {
		for i, c := range []byte(strings.TrimSuffix(string(path), "/")) {
			if c == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}
