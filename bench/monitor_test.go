package bench

import (
	"math"
	"os"
	"path/filepath"
	"testing"
)

// idealMonitor is a core.fsmonitor hook that answers at once that nothing has changed. No real monitor can be quicker.
const idealMonitor = `#!/bin/sh
printf 'token\0'
`

// A round is one status with that monitor and git's untracked cache, in a copy of the index. It is the least that a scan with a monitor can cost.
func BenchmarkStatusWithAMonitor(b *testing.B) {
	r := large(b)
	hook := filepath.Join(b.TempDir(), "monitor")
	must(b, os.WriteFile(hook, []byte(idealMonitor), 0o755))
	status := "GIT_INDEX_FILE=" + hook + ".index git -c core.fsmonitor=" + hook + " -c core.untrackedCache=true -c status.showUntrackedFiles=all"
	r.Sh("cp -p .git/index " + hook + ".index; " + status + " status; " + status + " status")
	ratio(b, r, math.Inf(1), func(_ int, watch *stopwatch) {
		watch.time(func() { r.Sh(status + " --no-optional-locks status --porcelain=v2") })
	})
}
