package scan

import (
	"sync/atomic"
	"time"
)

// ClockSetBack is how far the clock that scans read lies behind the one that has stamped the files.
var ClockSetBack atomic.Int64

func init() { clock = func() time.Time { return time.Now().Add(-time.Duration(ClockSetBack.Load())) } }
