package donecheck_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestOnlyTakeWholeLooksBeyondItsDirectory(t *testing.T) {
	r := gittest.New(t)
	r.Sh(`mkdir app; echo .env >.gitignore; echo secret >app/.env; git add .; git commit -qm start
		git init -q --bare ../origin; git remote add origin ../origin; git push -q origin main; git switch -qc feat origin/main`)
	narrow, err := donecheck.Take(t.Context(), r.Path("app"), nil)
	if err != nil {
		t.Fatal(err)
	}
	whole, err := donecheck.TakeWhole(t.Context(), r.Path("app"), nil)
	if err != nil {
		t.Fatal(err)
	}
	r.Sh("git rm -q .gitignore; git commit -qm rules; echo x >outside")
	for _, c := range []struct {
		baseline *donecheck.Baseline
		opts     donecheck.Options
		want     string
	}{
		{narrow, donecheck.Options{Pushed: true}, "1 uncommitted path (.env) and 1 commit not on origin/main"},
		{whole, donecheck.Options{Pushed: true, PushTarget: true}, "1 uncommitted path (../outside) and 1 commit not on origin/feat"},
	} {
		report, err := donecheck.Check(t.Context(), c.baseline, c.opts)
		if err != nil || report.Summary() != c.want {
			t.Errorf("got %+v (%v), want %q", report, err, c.want)
		}
	}
}

func TestACarryFromTheFutureIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "1"+donecheck.CarrySuffix)
	for at, refused := range map[time.Time]bool{time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC): true, time.Now().Add(time.Hour): false} {
		if err := donecheck.WriteCarry(path, &donecheck.Carry{TaskID: 1, At: at}); err != nil {
			t.Fatal(err)
		}
		if carry, err := donecheck.ReadCarry(path, 1); (err != nil) != refused || (carry == nil) != refused {
			t.Errorf("a carry of %s reads as %+v, %v", at, carry, err)
		}
	}
}
