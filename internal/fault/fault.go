// Package fault marks the errors that a person can fix, so that every front
// end can tell them from belay's own failures.
package fault

import (
	"errors"
	"fmt"
)

// Kind sorts an error by what the caller should do about it.
type Kind int

// The kinds of error.
const (
	// Failure is anything unmarked.
	Failure Kind = iota
	// Usage is a wrong argument or setting.
	Usage
	// NotFound is a name that names nothing.
	NotFound
	// Refused is a sound request that the project's state does not allow now.
	Refused
	// Changed is a request that was made for a state which has passed.
	Changed
)

type marked struct {
	error
	kind Kind
}

func (m marked) Unwrap() error { return m.error }

// Errorf is fmt.Errorf for an error of kind k.
func (k Kind) Errorf(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), k}
}

// KindOf returns the kind that err was marked with.
func KindOf(err error) Kind {
	m, _ := errors.AsType[marked](err)
	return m.kind
}
