package salvage_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/testkit/suite"
)

const cluttered = committed + `mkdir loose; for n in $(seq 500); do echo $n >loose/$n; done; echo staged >b; git add b; echo unstaged >b
`

// Most of these leave the uncommitted changes as they are. $n is a number of fixed length.
var besideClutter = []string{
	`echo $n >a; git commit -qm edit a`, `echo $n >loose/own$n; git add loose/own$n; git commit -qm new loose/own$n`,
	`git rm -qr d; echo $n >d; git add d; git commit -qm file d`, `rm d; mkdir d; echo $n >d/c; git add d; git commit -qm directory d`,
	`git reset -q --keep HEAD~`, `git commit -q --amend --only -m $n; git reflog expire --expire=now --all; git gc -q --prune=now`, `true`,
	`touch -r loose/100 .git/was; echo $n >loose/100; touch -r .git/was loose/100`, `chmod +x loose/7`, `git commit -qm swept b`,
}

func TestASnapshotThatBuildsOnTheLastIsTheFullOne(t *testing.T) {
	t.Parallel()
	for seed := range uint64(suite.Pick(1, 6)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			p, random := newProject(t, cluttered), rand.New(rand.NewPCG(seed, 0))
			for n := range 8 {
				change := fmt.Sprintf("n=%03d; %s", n, besideClutter[random.IntN(len(besideClutter))])
				p.sh("(" + change + ") 2>&1 || true")
				request := p.request()
				saved := p.save(request)
				// A preview has no earlier snapshot to build on.
				check(t, salvage.Preview(t.Context(), request, func(scratch *git.Repo, full salvage.Snapshot) error {
					for _, part := range []string{"^{tree}", "^1", "^2^{tree}"} {
						want, err := scratch.ResolveObject(t.Context(), string(full.Commit)+part)
						check(t, err)
						p.expect(`git vault rev-parse "$1"`, string(want), string(saved.Commit)+part)
					}
					want, err := salvage.Read(t.Context(), scratch, full.Commit)
					if got := p.manifest(saved); len(got.Items) < 500 || !reflect.DeepEqual(got, want) {
						t.Errorf("after %s, the manifests differ", change)
					}
					return err
				}))
			}
		})
	}
}

func TestUntouchedClutterIsNotStoredAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t, cluttered)
	first := p.save(p.request())
	// The time is in a manifest, but makes no file another.
	p.sh("touch loose/1; echo edit >a; git commit -qm edit a")
	second := p.save(p.request())
	p.expect(`git vault rev-parse "$1^3:items.json"`, p.sh(`git vault rev-parse "$1^3:items.json"`, string(first.Commit)), string(second.Commit))
	p.expect(`git vault show "$1:a" "$1:loose/1"`, "edit\n1", string(second.Commit))
}

func TestAFileThatChangedAfterTheScanIsNotTakenOverByTheNextSnapshot(t *testing.T) {
	t.Parallel()
	p := newProject(t, cluttered)
	scanned := p.request()
	p.sh("echo meanwhile >loose/1")
	p.save(scanned)
	p.sh("echo 1 >loose/1")
	p.expect(`git vault show "$1:loose/1"`, "1", string(p.save(p.request()).Commit))
}
