package salvage_test

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	// diverged has two commits on side, of which the first conflicts with main.
	diverged = committed + `git switch -qc side; echo side >a; git commit -qam side; echo later >e; git add e; git commit -qm later
git switch -q main; echo main >a; git commit -qam main
`
	library   = "git init -qb main ../lib; (cd ../lib; echo lib >f; echo 'secret' >.gitignore; git add .; git commit -qm lib)\n"
	submodule = committed + library + "git submodule -q add ../lib sub; git commit -qm sub\n"
	nested    = committed + "git init -qb topic n; (cd n; echo inner >f; git add f; git commit -qm inner)\n"
	wipeAll   = "git reset -q --hard; git clean -qffdx"
)

// hardCase is a state that a snapshot made with git add or git stash gets wrong.
type hardCase struct {
	name, setup string
	// wipe destroys the work. It is wipeAll unless set.
	wipe string
	// probe prints something that must be the same after the restore as before the wipe.
	probe string
	// kept lists commits that must outlive the wipe.
	kept string
	// needs is a program that the case runs.
	needs string
}

var hardCases = []hardCase{
	{name: "staged differs from working", setup: committed + "echo staged >a; echo gone >n; git add .; echo working >a; rm n"},
	{name: "same size in the same second", setup: committed + "echo ONE >a"},
	{name: "added again with intent", setup: committed + "git rm -q --cached a; git add -N a"},
	{name: "the longest names", setup: committed + `echo new >$(printf %0255d 1); ln -s a $(printf %0255d 2)`},
	{name: "a name that is not UTF-8, where the system allows it", setup: committed + `echo edit >a; echo new >"$(printf 'caf\351')" || true`},
	{name: "conflict stages", setup: diverged + "git merge -q side || true", wipe: "git merge --abort; git branch -qD side", kept: "git rev-parse MERGE_HEAD"},
	{
		name:  "conflict stages that no commit has",
		setup: committed + "echo stashed >a; git stash -q; echo staged >a; git add a; git stash pop -q || git stash drop -q",
	},
	{name: "conflict with a deletion", setup: diverged + "git rm -q a; git commit -qm gone; git merge -q side || true", wipe: "git merge --abort"},
	{
		name: "mid-rebase", setup: diverged + "git switch -q side; echo autostashed >b; git rebase --autostash main || true",
		wipe: "rm -r .git/rebase-merge; git branch -qD side;" + wipeAll, kept: "cat .git/rebase-merge/orig-head .git/rebase-merge/autostash",
	},
	{name: "unborn HEAD", setup: "git init -qb main; echo staged >a; git add a; echo working >a; echo new >b", wipe: "rm .git/index a b"},
	{name: "unborn HEAD without an index", setup: "git init -qb main; echo new >b", wipe: "rm b"},
	{name: "stale index.lock", setup: committed + "echo staged >a; git add a; echo edit >b; touch .git/index.lock", wipe: "rm .git/index.lock;" + wipeAll},
	{
		name:  "nested repository with commits",
		setup: nested + "cd n; git tag v1; git switch -qc other; git commit -q --allow-empty -m other; git switch -q topic; echo staged >f; git add f; echo working >f; echo new >g",
		probe: "cd n; git for-each-ref; git status --porcelain=v2 --branch; git fsck --no-dangling",
	},
	{name: "nested repository that is clean", setup: nested, probe: "git -C n status --porcelain=v2 --branch"},
	{name: "nested repository with stashes", setup: nested + "cd n; for n in 1 2; do echo $n >f; git stash -qm $n; done", probe: "git -C n stash list --format='%H %gs'"},
	{name: "nested repository with a tagged blob", setup: nested + "cd n; git tag key $(echo key | git hash-object -w --stdin)", probe: "git -C n rev-parse HEAD"},
	{name: "nested repository without commits", setup: committed + "git init -qb topic n; cd n; echo staged >f; git add f; echo new >g", probe: "git -C n status --porcelain=v2 --branch"},
	{name: "nested repository twice over", setup: nested + "cd n; git init -q m; cd m; echo deep >f; git add f; git commit -qm deep; echo edit >f", probe: "git -C n/m rev-parse HEAD"},
	{name: "nested repository in place of a file", setup: committed + "rm a; git init -q a; cd a; echo inner >f; git add f; git commit -qm inner", probe: "git -C a rev-parse HEAD"},
	{name: "nested repository that is staged", setup: nested + "git add n; echo edit >n/f", probe: "git -C n rev-parse HEAD"},
	{
		name:  "nested repository of the other format",
		setup: committed + "git init -q --object-format=sha256 n; cd n; echo inner >f; git add f; git commit -qm inner; echo edit >f", probe: "git -C n rev-parse HEAD",
	},
	{
		name:  "nested shallow clone",
		setup: committed + library + `git -C ../lib commit -q --allow-empty -m second; git clone -q --depth 1 "file://$PWD/../lib" n; cd n; echo mine >g; git add g; git commit -qm mine; echo edit >f`,
		wipe:  wipeAll + `; git clone -q --depth 1 "file://$PWD/../lib" n`, probe: "git -C n rev-parse HEAD",
	},
	{
		name:  "nested shallow clone without a remote",
		setup: committed + library + `git -C ../lib commit -q --allow-empty -m second; git clone -q --depth 1 "file://$PWD/../lib" n; cd n; git remote set-head origin -d; git remote remove origin; echo edit >f`,
		probe: "git -C n log; git -C n fsck --no-dangling",
	},
	{
		name: "dirty submodule", setup: submodule + "cd sub; git commit -q --allow-empty -m mine; echo staged >f; git add f; echo working >f; echo new >g",
		wipe: "rm -rf sub .git/modules; git submodule -q update", probe: "cd sub; git rev-parse HEAD; git ls-files --stage",
	},
	{name: "dirty submodule that git is told to ignore", setup: submodule + "git config submodule.sub.ignore all; echo edit >sub/f", wipe: "git -C sub reset -q --hard"},
	{name: "dirty submodule that is then removed", setup: submodule + "echo edit >sub/f", wipe: "rm -rf sub .git/modules; mkdir sub", probe: "git -C sub rev-parse HEAD"},
	{
		name: "sparse checkout", setup: committed + "mkdir e; echo x >e/x; echo y >e/y; git add e; git commit -qm e; git sparse-checkout set d; echo edit >d/c; mkdir e; echo outside >e/x; echo new >e/z",
		wipe: wipeAll + "; git sparse-checkout reapply", probe: "git status --porcelain",
	},
	{name: "sparse index", setup: committed + "git sparse-checkout set --sparse-index e; echo edit >a; mkdir d; echo outside >d/c", wipe: wipeAll + "; git sparse-checkout reapply"},
	{
		name: "index flags", setup: committed + "git update-index --assume-unchanged a d/c; git update-index --skip-worktree b d/c; echo x >>a; echo x >>b; echo x >>d/c",
		wipe: "echo one >a; echo two >b; echo three >d/c", probe: "git ls-files -v",
	},
	{name: "split index", setup: committed + "git config core.splitIndex true; git update-index --split-index --assume-unchanged a; echo edit >a", wipe: "echo one >a"},
	{name: "ignored but added by force", setup: committed + "echo '*.log' >.git/info/exclude; echo staged >x.log; git add -f x.log; echo working >x.log"},
	{name: "clean filter", setup: committed + "echo '* filter=up' >.git/info/attributes; git config filter.up.clean 'tr x X'; echo xx >a; git add a; echo xxx >b; echo x >n"},
	{name: "failing filter", setup: committed + "echo 'n filter=bad' >.git/info/attributes; git config filter.bad.clean false; git config filter.bad.required true; echo raw >n"},
	{
		name: "failing filter that status must run", wipe: "git config --remove-section filter.bad;" + wipeAll,
		setup: committed + "echo 'a filter=bad' >.git/info/attributes; git config filter.bad.clean false; git config filter.bad.required true; echo ONE >a",
	},
	{
		name: "skip-worktree in a sparse checkout", wipe: "echo one >a",
		setup: committed + "git sparse-checkout set d; git config sparse.expectFilesOutsideOfPatterns true; git update-index --skip-worktree a; echo edit >a",
	},
	{name: "line endings", setup: committed + `git config core.autocrlf input; printf 'x\r\ny\r\n' >a; git add a; printf 'z\r\n' >n`},
	{
		name: "LFS", needs: "git-lfs",
		setup: committed + "git lfs install --local; git lfs track '*.bin'; echo first >x.bin; git add .; git commit -qm lfs; echo other >x.bin; echo new >y.bin",
		wipe:  wipeAll + "; rm -r .git/lfs",
	},
	{
		name: "no identity, a failing signer and failing hooks",
		setup: committed + `echo edit >a; git config user.useConfigOnly true; git config commit.gpgSign true; git config gpg.program false; mkdir -p .git/hooks
for hook in pre-commit reference-transaction post-index-change; do printf '#!/bin/sh\ntouch hook-ran; exit 1\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done`,
		wipe: "rm -r .git/hooks;" + wipeAll,
	},
	{
		name: "stashes", setup: committed + "echo first >a; git stash -q; echo second >n; git stash -qu",
		wipe: "git stash clear", kept: "git stash list --format=%H; git rev-parse stash^3",
	},
	{
		name:  "SHA-256",
		setup: strings.Replace(diverged, "git init", "git init --object-format=sha256", 1) + "git merge -q side || true; echo edit >b; ln -s a link; rm -r d",
	},
	{name: "linked worktree", setup: committed + "mv ../project ../first; git -C ../first worktree add -q ../project; cd ../project; echo staged >a; git add a; echo working >a"},
}

func TestHardCasesComeBackAfterCollection(t *testing.T) {
	t.Parallel()
	for _, c := range hardCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(cmp.Or(c.needs, "git")); err != nil && os.Getenv("CI") == "" {
				t.Skip(err)
			}
			p := newProject(t, c.setup)
			want, probed, kept, untouched := p.work(), p.sh(c.probe), p.sh(c.kept), p.everything()
			saved := p.save(p.request())
			if saved.Clean || len(saved.Missing) > 0 {
				t.Fatalf("the snapshot is %+v, want a complete one of a dirty tree", saved)
			}
			p.same("after the snapshot", p.everything(), untouched)

			p.sh(cmp.Or(c.wipe, wipeAll))
			p.collect()
			for commit := range strings.FieldsSeq(kept) {
				p.expect(`git vault cat-file -t "$1"`, "commit", commit)
			}
			check(t, p.restore(saved))
			p.same("after the restore", p.work(), want)
			p.expect(c.probe, probed)
		})
	}
}
