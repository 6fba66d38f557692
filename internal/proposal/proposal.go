// Package proposal keeps the branch of a pull request in step with its remote, and says what that pull request has.
package proposal

import (
	"errors"

	"github.com/belay-run/belay/internal/forge"
)

// ReviewStatus names the commit status that belay sets.
const ReviewStatus = "belay/review"

// ErrBehind says that a teammate has pushed to a pull request's branch, so that belay's commits need a merge first.
var ErrBehind = errors.New("its remote has commits that it lacks")

// Destination is where a pull request goes.
type Destination struct {
	forge.API
	Remotes
}
