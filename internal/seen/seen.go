// Package seen lets a request name the state that a person was shown, so that it is refused once that has changed.
package seen

import (
	"crypto/sha256"
	"fmt"

	"github.com/belay-run/belay/internal/fault"
)

// Version stands for one state of a thing. A request with the zero value names none, and holds for any.
type Version string

// Of returns the version of a state that is made of parts. A part must print alike in every process, so it holds no pointer.
func Of(parts ...any) Version {
	sum := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(sum, "%q\n", fmt.Sprint(part)) // A hash takes every write.
	}
	return Version(fmt.Sprintf("%.8x", sum.Sum(nil)))
}

// Check refuses a request for v if the thing called what is now at another version.
func (v Version) Check(what string, now Version) error {
	if v == "" || v == now {
		return nil
	}
	return fault.Changed.Errorf("%s has changed since you saw it, so nothing was done", what)
}
