package salvage_test

import (
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

const identity = "git symbolic-ref HEAD refs/heads/main; git config user.name tester; git config user.email tester@example.invalid; "

func TestAHalfWrittenCheckoutIsMendedAndNoEditIsTouched(t *testing.T) {
	for name, head := range map[string]string{"HEAD had not moved": "main", "HEAD had moved": "next"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := gittest.New(t)
			r.Sh(identity + `for f in emptied missing written edited staged other; do echo old >$f; done; git add .; git commit -qm old
				git switch -qc next; for f in emptied missing written edited staged added; do echo new >$f; done; git add .; git commit -qm new
				git switch -q ` + head + `; : >emptied; : >added; rm missing; echo new >written; echo mine >edited; : >other
				echo mine >staged; git add staged; : >staged`)
			repo, err := git.Open(t.Context(), r.Dir)
			if err != nil {
				t.Fatal(err)
			}
			door := salvage.Door{Request: salvage.Request{MaxFile: 1 << 20}, Record: func(salvage.Snapshot, []salvage.Gap) error { return nil }}
			if err := door.MendCheckout(t.Context(), git.Checkout{Repo: repo, From: git.OID(r.Git("rev-parse", "main")), To: "refs/heads/next"}); err != nil {
				t.Fatal(err)
			}
			if got, want := r.Sh("git status --porcelain | tr ' ' ."), ".M.edited\n.M.other\nMM.staged"; got != want {
				t.Errorf("the status is\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestACheckoutIsOnRecordOnlyWhileItWritesFiles(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	r.Sh(identity + `git commit -q --allow-empty -m old; git switch -qc next; echo new >a; git add a; git commit -qm new; git switch -q main
		mkdir -p .git/info; echo 'a filter=spy' >.git/info/attributes; git config filter.spy.smudge 'cp -r .git/belay/checkouts .git/seen; cat'`)
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	if err := repo.Switch(t.Context(), "next"); err != nil {
		t.Fatal(err)
	}
	r.Sh("rmdir .git/belay/checkouts; mv .git/seen .git/belay/checkouts")
	if moves, err := repo.CheckoutsBefore(time.Now().Add(time.Minute)); err != nil || len(moves) != 1 || moves[0].To != "refs/heads/next" {
		t.Errorf("the moves are %+v, %v; want the one to next", moves, err)
	}
	if moves, err := repo.CheckoutsBefore(time.Now().Add(-time.Minute)); err != nil || len(moves) != 0 {
		t.Errorf("the moves of the last boot are %+v, %v; want none", moves, err)
	}
}
