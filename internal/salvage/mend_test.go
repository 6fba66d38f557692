package salvage_test

import (
	"slices"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/text"
)

const identity = "git symbolic-ref HEAD refs/heads/main; git config user.name tester; git config user.email tester@example.invalid; "

func TestAHalfWrittenCheckoutIsMendedAndNoEditIsTouched(t *testing.T) {
	const (
		halfWritten = `: >emptied; : >added; rm missing; echo new >written; printf 'new\r\n' >crlf; echo mine >edited; : >other
			echo mine >staged; git add staged; : >staged`
		theUsers = ".M.edited\n.M.other\nMM.staged"
	)
	// Each checkout leads from main to next. The machine starts again after beforeBoot, if there is one.
	for name, tt := range map[string]struct{ beforeBoot, then, status string }{
		"git was killed":                         {"", halfWritten, theUsers},
		"the power failed before HEAD had moved": {halfWritten, "", theUsers},
		"the power failed after HEAD had moved":  {"git switch -q next; " + halfWritten, "", theUsers},
		"git outlived belay":                     {"", "git switch -q next; rm missing", ".D.missing"},
		"the user took the checkout back":        {"git merge -q next; git reset -q --soft HEAD~; git restore -SW -- . ':!added'", "", "A..added"},
		"the user worked after the boot":         {"git switch -q next", ": >emptied; git checkout -q main written", ".M.emptied\nM..written"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := gittest.New(t)
			r.Sh(identity + `echo 'crlf eol=crlf' >.gitattributes; for f in emptied missing written crlf edited staged other; do echo old >$f; done
				git add . 2>&1; git commit -qm old; git switch -qc next; for f in emptied missing written crlf edited staged added; do echo new >$f; done
				git add . 2>&1; GIT_COMMITTER_DATE='1000000000 +0000' git commit -qm new; git switch -q main`)
			repo, err := git.Open(t.Context(), r.Dir)
			if err != nil {
				t.Fatal(err)
			}
			cut := git.PendingCheckout{Repo: repo, From: git.OID(r.Git("rev-parse", "main")), To: r.Git("rev-parse", "next"), Began: time.Now()}
			time.Sleep(50 * time.Millisecond) // The file system's clock ticks.
			var booted time.Time
			if tt.beforeBoot != "" {
				r.Sh(tt.beforeBoot)
				booted = time.Now()
				time.Sleep(50 * time.Millisecond)
			}
			r.Sh(tt.then)
			door := salvage.Door{Request: salvage.Request{MaxFile: 1 << 20}, Record: func(salvage.Snapshot, []salvage.Gap) error { return nil }}
			mended, err := door.MendCheckout(t.Context(), cut, booted)
			if err != nil || slices.Contains(mended, text.Raw("emptied")) != (tt.status == theUsers) {
				t.Fatalf("mended %q, %v", mended, err)
			}
			if got := r.Sh("git status --porcelain | tr ' ' ."); got != tt.status {
				t.Errorf("the status is\n%s\nwant\n%s", got, tt.status)
			}
		})
	}
}

func TestACheckoutIsAbandonedOnlyOnceItsGitHasDied(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	r.Sh(identity + `git commit -q --allow-empty -m old; git switch -qc next; echo new >a; git add a; git commit -qm new; git switch -q main
		mkdir -p .git/info; echo 'a filter=slow' >.git/info/attributes; mkfifo .git/writing .git/go-on
		git config filter.slow.smudge 'cp -r .git/belay/checkouts .git/seen; echo >.git/writing; read -r line <.git/go-on; cat'`)
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	abandoned := func() (targets []string) {
		if err := repo.EachAbandonedCheckout(func(c git.PendingCheckout) error { targets = append(targets, c.To); return nil }); err != nil {
			t.Error(err)
		}
		return targets
	}
	switched := make(chan error)
	go func() { switched <- repo.Switch(t.Context(), "next") }()
	r.Sh("cat .git/writing")
	if got := abandoned(); got != nil {
		t.Errorf("while git works, %q is abandoned", got)
	}
	r.Sh("echo >.git/go-on")
	if err := <-switched; err != nil {
		t.Fatal(err)
	}
	r.Sh("rmdir .git/belay/checkouts; mv .git/seen .git/belay/checkouts")
	if first, again := abandoned(), abandoned(); !slices.Equal(first, []string{"refs/heads/next"}) || again != nil {
		t.Errorf("%q is abandoned, and then %q; want the one to next, once", first, again)
	}
}
