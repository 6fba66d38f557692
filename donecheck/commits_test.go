package donecheck_test

import (
	"testing"

	"github.com/belay-run/belay/donecheck"
)

func TestPushed(t *testing.T) {
	tell(t, map[string]story{
		"not required":           {before: "remote", during: "commit a"},
		"pushed":                 {before: "remote", during: "commit a; git push -q", pushed: true},
		"pushed in part":         {before: "remote", during: "commit a; git push -q; commit b c", pushed: true, want: "unpushed c; unpushed b"},
		"the user's own commit":  {before: "remote; commit mine", pushed: true},
		"on top of the user's":   {before: "remote; commit mine", during: "commit a", pushed: true, want: "unpushed a"},
		"amended after the push": {before: "remote", during: "commit a; git push -q; git commit -q --amend -m again", pushed: true, want: "unpushed again"},
		"pushed somewhere else":  {before: "remote", during: "commit a; git push -q origin HEAD:other", pushed: true, want: "unpushed a"},
		"only pulled":            {before: "remote; theirs x", during: "git pull -q --ff-only", pushed: true},
		"rebased onto theirs":    {before: "remote; theirs x", during: "commit a; git pull -q --rebase", pushed: true, want: "unpushed a"},
		"a new branch, pushed":   {before: "remote", during: "git switch -qc side; commit a; git push -qu origin side", pushed: true},
		"the upstream is gone":   {before: "remote", during: "commit a; git update-ref -d refs/remotes/origin/main", pushed: true, want: "unpushed a"},
		"on the user's branch": {
			before: "remote; git switch -qc side; git push -qu origin side; commit mine; git switch -q main",
			during: "git switch -q side; commit a", pushed: true, want: "unpushed a",
		},
		"no upstream": {during: "commit a", pushed: true, want: "branch main has no upstream: the push was not checked"},
		"detached":    {before: "remote; git switch -q --detach", during: "commit a", pushed: true, want: "HEAD is detached and has no upstream: the push was not checked"},

		"held":             {before: "remote", during: "commit a b", pushed: true, held: "git rev-parse HEAD", want: "pending 2"},
		"held, then more":  {before: "remote", during: "commit a b", pushed: true, held: "git rev-parse HEAD~", want: "unpushed b; pending 1"},
		"held in capitals": {before: "remote", during: "commit a", pushed: true, held: "git rev-parse HEAD | tr a-f A-F", want: "pending 1"},
		"held names that are no commits": {
			before: "remote", during: "commit a", pushed: true, want: "unpushed a",
			held: "echo HEAD main --all; git rev-parse --short HEAD; git rev-parse HEAD: HEAD:a; printf '%040d %064d' 1 1",
		},
	})
}

func TestStashes(t *testing.T) {
	const stash = "echo x >a; git stash -qm half; "
	tell(t, map[string]story{
		"left":                {during: stash, want: "stash On main: half"},
		"popped":              {during: stash + "git stash pop -q", want: ".M a"},
		"dropped":             {during: stash + "git stash drop -q"},
		"the user's":          {before: stash, during: "commit b"},
		"above the user's":    {before: "echo u >b; git stash -q", during: stash, want: "stash On main: half"},
		"on a branch it left": {during: "git switch -qc fix/it; " + stash + "git switch -q main", want: "stash On fix/it: half"},
		"on a detached HEAD":  {during: "git switch -q --detach; " + stash + "git switch -q main", want: "stash On (no branch): half"},
		"another worktree's":  {before: "git worktree add -q ../other", during: "cd ../other; " + stash},
		"an autostash that did not apply": {
			before: "remote; theirs a", during: "echo x >a; git pull -q --rebase --autostash; git reset -q --hard", want: "stash On main: autostash",
		},
	})
}

func TestOperations(t *testing.T) {
	tell(t, map[string]story{
		"a merge in conflict":            {before: "conflict", during: "fails git merge side", want: "UU a; unfinished merge"},
		"a merge, status clean":          {before: "conflict", during: "git merge -s ours --no-commit side", want: "unfinished merge"},
		"a merge aborted":                {before: "conflict", during: "fails git merge side; git merge --abort"},
		"the user's merge":               {before: "conflict; fails git merge side"},
		"a rebase in conflict":           {before: "conflict", during: "fails git rebase side", want: "UU a; unfinished rebase"},
		"a rebase by apply":              {before: "conflict", during: "fails git rebase --apply side", want: "UU a; unfinished rebase"},
		"a rebase, status clean":         {during: "commit a b; fails git rebase -x false HEAD~2", want: "unfinished rebase"},
		"a rebase of a branch once left": {before: "conflict", during: "commit b; git switch -q side; git switch -q main; fails git rebase side", want: "UU a; unfinished rebase"},
		"a rebase finished":              {before: "conflict", during: "fails git rebase side; echo both >a; git add a; git rebase --continue"},
		"a cherry-pick":                  {before: "conflict", during: "fails git cherry-pick side", want: "UU a; unfinished cherry-pick"},
		"a revert":                       {before: "commit a", during: "git revert --no-commit HEAD", want: "M. a; unfinished revert"},
		"a bisection":                    {during: "git bisect start", want: "unfinished bisect"},
	})
}

func TestStrayCommits(t *testing.T) {
	const aside = "git switch -qc side; commit a b; git switch -q main; "
	const detached = "git switch -q --detach; commit a; "
	tell(t, map[string]story{
		"on a branch it left":        {during: aside, want: "stray b@side; stray a@side"},
		"on the branch it started":   {during: "commit a; git switch -qc side HEAD~", want: "stray a@main"},
		"above the user's commits":   {before: aside, during: "git switch -q side; commit c; git switch -q main", want: "stray c@side"},
		"on a detached HEAD":         {during: detached, want: "stray a@"},
		"on a detached HEAD, left":   {during: detached + "git switch -q main", want: "stray a@"},
		"picked in part":             {during: aside + "commit c; git cherry-pick side~", want: "stray b@side"},
		"amended and left":           {during: "git switch -qc side; commit a; git commit -q --amend -m again; git switch -q main", want: "stray again@side"},
		"on a branch since renamed":  {during: aside + "git branch -m side renamed", want: "stray b@renamed; stray a@renamed"},
		"left by a rebase":           {before: "git branch old", during: "git switch -qc side; commit a; git rebase -q old main", want: "stray a@side"},
		"left by a rebase with work": {before: "commit b; git switch -qc old HEAD~; commit c; git switch -qc side", during: "commit a; git rebase -q old main", want: "stray a@side"},
		"on a backup, not a remote": {
			before: "remote", during: aside + "git push -q origin side:refs/heads/belay/recovered/1", want: "stray b@side; stray a@side",
		},
		"long ago in the reflog": {during: aside + "for i in $(seq 40); do git switch -q --detach; git switch -q main; done", want: "stray b@side; stray a@side"},
	})
}

func TestCommitsThatAreNeverStray(t *testing.T) {
	const aside = "git switch -qc side; commit a b; git switch -q main; "
	tell(t, map[string]story{
		"on the branch it is on":     {during: "git switch -qc side; commit a"},
		"started detached":           {before: "git switch -q --detach", during: "commit a"},
		"detached, then named":       {during: "git switch -q --detach; commit a; git switch -qc side; git commit -q --amend -m again"},
		"the user's":                 {before: aside, during: "git switch -q side; git switch -q main; commit c"},
		"another worktree's":         {before: "git worktree add -q ../other", during: "commit a; cd ../other; commit b"},
		"amended":                    {during: "commit a; echo more >a; git commit -qa --amend -m again"},
		"amended after a look away":  {during: "commit a; git switch -q --detach HEAD~; git switch -q main; echo more >a; git commit -qa --amend -m again"},
		"amended after a look at it": {during: "commit a; git switch -q --detach; git switch -q main; echo more >a; git commit -qa --amend -m again"},
		"amended, with a backup":     {during: "commit a; git branch backup; echo more >a; git commit -qa --amend -m again"},
		"rebased":                    {before: "remote; theirs x", during: "commit a b; git pull -q --rebase"},
		"rebased through conflict":   {before: "remote; theirs a", during: "commit b; echo x >a; git commit -qam x; fails git pull -q --rebase; echo both >a; git add a; git rebase --continue"},
		"rebased and merged":         {during: aside + "commit c; git rebase -q main side; git switch -q main; git merge -q side"},
		"fixed up":                   {during: "commit a; echo more >a; git commit -qa --fixup HEAD; git rebase -qi --autosquash HEAD~2"},
		"pulled on a branch":         {before: "remote; theirs x", during: "git switch -qc side; git pull -q --ff-only origin main; git switch -q main; commit a"},
		"merged":                     {during: aside + "commit c; git merge -q --no-edit side"},
		"cherry-picked":              {during: aside + "commit c; git cherry-pick main..side; commit a"},
		"squashed":                   {during: aside + "git merge -q --squash side; git commit -qm both"},
		"squashed, then edited":      {during: aside + "git merge -q --squash side; git commit -qm both; commit a"},
		"pushed":                     {before: "remote", during: aside + "git push -q origin side"},
		"held":                       {during: aside, held: "git rev-parse side"},
		"reset away":                 {during: "commit a; git reset -q --hard HEAD~"},
		"deleted with their branch":  {during: aside + "git branch -qD side"},
		"the reflog expired":         {before: aside, during: "git reflog expire --expire=now --all; commit c"},
		"there is no reflog":         {before: "git config core.logAllRefUpdates false; git reflog expire --expire=now --all; rm -rf .git/logs", during: "commit a"},
	})
}

func TestAMovedBranchIsAChange(t *testing.T) {
	t.Parallel()
	for during, want := range map[string]bool{
		"git reset -q --hard HEAD~":                                 true,
		"git switch -q side; git switch -q main; git merge -q side": true,
		"git switch -q side":                                        false,
		"git switch -q side; git switch -q main":                    false,
		"commit c; git reset -q --hard HEAD~":                       false,
	} {
		r := seeded(t)
		r.Sh(verbs + "commit a; git switch -qc side; commit b; git switch -q main")
		b := take(t, r.Dir, nil)
		r.Sh(verbs + during)
		rep := check(t, b, donecheck.Options{})
		expect(t, rep, "")
		equal(t, "changed by "+during, rep.Changed(), want)
	}
}
