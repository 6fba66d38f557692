package repostate

import (
	"strconv"
	"time"

	"github.com/belay-run/belay/internal/git"
)

// Namespace holds the states. Each ref is named for the time at which it was made.
const Namespace = git.Namespace + "states/"

// NewRef names a ref that is pruned with the states of its time.
func NewRef() git.Ref { return Namespace + git.Ref(strconv.FormatInt(time.Now().UnixMicro(), 10)) }
