package scan

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/git"
)

// No test may set the machine's clock, so these give the times that a file would have got.
func TestOnlyATimeThatIsSurelyPastHasSettled(t *testing.T) {
	now := time.Now().Truncate(time.Millisecond).Add(7)
	for name, c := range map[string]struct {
		changed time.Time
		settled bool
	}{
		"long ago":                       {now.Add(-time.Hour), true},
		"in this tick":                   {now.Add(time.Second / 2), false},
		"before the clock was set back":  {now.Add(time.Hour), false},
		"this second, on a coarse clock": {now.Truncate(time.Second), false},
	} {
		stamp := stampIn(&unix.Stat_t{Ino: 1, Ctim: unix.NsecToTimespec(c.changed.UnixNano())})
		if stamp.IsZero() == c.settled {
			t.Errorf("%s: settled is %t", name, !c.settled)
		}
	}
}

func TestAFileThatChangedWhileGitRanHadNotSettled(t *testing.T) {
	now := time.Now()
	stamp := stampIn(&unix.Stat_t{Ctim: unix.NsecToTimespec(now.Add(-time.Minute).UnixNano() | 1)})
	if !stamp.settledBy(now) || stamp.settledBy(now.Add(-2*time.Minute)) {
		t.Error("want it settled by now, and not before it changed")
	}
}

// Baselines of the first release hold this digest of a nested repository.
func TestTheDigestKeepsItsFormula(t *testing.T) {
	entry := Entry{Change: git.Change{Path: "a", Code: "??"}, File: File{Kind: Regular, Perm: 0o644, Size: 4, Modified: 5, Hash: "ab"}}
	const hashed = "h main  []\n{a ?? { } { } [{ } { } { }]} {file -rw-r--r-- 4 0 ab}\n"
	if got := (&State{Head: "h", Branch: "main", Entries: []Entry{entry}}).Digest(); got != fmt.Sprintf("%x", sha256.Sum256([]byte(hashed))) {
		t.Errorf("the digest is not that of %q", hashed)
	}
}
