package e2e

import (
	"os"
	"regexp"
	"testing"
)

func TestReviewers(t *testing.T) { tell(t, "testdata/reviewers") }

// committer is shell: "put FILE TEXT" commits a file, and "library" makes a repository to clone.
const committer = `put() { echo "$2" >"$1"; git add -f "$1"; git commit -qm "Write $1"; }
library() { git init -qb main ../library; (cd ../library; put old.txt UPSTREAM); }
`

// perusal is a task whose review must match each of has, and none of lacks.
type perusal struct {
	user, agent string
	has, lacks  []string
}

var perusals = map[string]perusal{
	"the brief": {
		user: `belay config set goal GOAL; belay config set instructions RULES; belay review gate --instructions CRITERIA
			belay task edit 1 --desc DETAILS`,
		agent: `put a.txt WORK; echo MESSAGE`,
		has:   []string{`GOAL.*RULES.*CRITERIA.*The task.*DETAILS.*MESSAGE.*No push waits.*a\.txt \(added\).*Write a\.txt.*\+WORK`},
	},
	"a push starts at the fork": {
		user:  `put old.txt PUBLIC; git push -q; put user.txt UNPUSHED`,
		agent: `put a.txt WORK; git push || true`,
		has:   []string{`adds 2 commits.*would publish.*\+WORK.*\+UNPUSHED`}, lacks: []string{`PUBLIC`},
	},
	"a stale tracking ref hides nothing": {
		user:  `put user.txt UNPUSHED; git update-ref refs/remotes/origin/main HEAD`,
		agent: `put a.txt WORK; git push || true`,
		has:   []string{`\+UNPUSHED`},
	},
	"without a push it starts at the task": {user: `put user.txt UNPUSHED`, agent: `put a.txt WORK`, has: []string{`\+WORK`}, lacks: []string{`UNPUSHED`}},
	"the user's untouched edits": {
		user:  `echo PRIVATE >>README.md; echo PRIVATE >notes.txt; echo PRIVATE >staged.txt; git add staged.txt`,
		agent: `echo WORK >a.txt; git add a.txt; echo MORE >>a.txt`,
		has:   []string{`\+WORK`}, lacks: []string{`PRIVATE`, `notes\.txt`, `staged\.txt`},
	},
	"the user's edits, committed": {
		user: `echo PRIVATE >>README.md`, agent: `git commit -qam all`,
		has: []string{`README\.md: the task committed the user's own uncommitted work.*\+PRIVATE`},
	},
	"uncommitted and staged work": {
		agent: `put a.txt BAD; echo FIXED >a.txt; echo STAGED >b.txt; git add b.txt; echo WORKING >b.txt; echo GONE >c.txt; git add c.txt; rm c.txt`,
		has:   []string{`# What the task committed.*\+BAD.*# Uncommitted work.*\+FIXED.*\+WORKING.*# Lines that are staged.*\+STAGED.*\+GONE`},
	},
	"intermediate commits": {
		agent: `put key.txt SECRET; git rm -q key.txt; put a.txt WORK; git push || true`,
		has:   []string{`\+WORK.*only in intermediate commits.*key\.txt.*\+SECRET`}, lacks: []string{`\+WORK.*\+WORK`},
	},
	"a name that only an intermediate commit has": {
		agent: `touch EMPTY; git add EMPTY; git mv README.md MOVED; git commit -qm one; git rm -q EMPTY; git mv MOVED README.md; put a.txt WORK`,
		has:   []string{`intermediate commits.*EMPTY`, `intermediate commits.*MOVED`},
	},
	"merges": {
		user: `git switch -qc theirs; put theirs.txt PUBLIC; git push -q origin HEAD:main; git switch -q main`,
		agent: `put a.txt WORK; git merge -q --no-commit theirs; put key.txt SECRET
			git switch -qc side; put side.txt SIDE; git rm -q side.txt key.txt; git commit -qm tidy
			git switch -q main; git merge -q --no-ff --no-edit side; git push || true`,
		has: []string{`intermediate commits.*\+SECRET`, `intermediate commits.*\+SIDE`}, lacks: []string{`PUBLIC`},
	},
	"attributes and drivers": {
		agent: `put .gitattributes '*.a -diff
*.b diff=hide
*.c binary'; git config diff.hide.textconv true; git config diff.hide.binary true; git config diff.external true
			git config core.bigFileThreshold 1; git config color.ui always; git config i18n.logOutputEncoding UTF-16
			put x.a ONE; put x.b TWO; echo THREE >x.c`,
		has: []string{`Write x\.a.*\n\+ONE.*\n\+TWO.*\n\+THREE`}, lacks: []string{`Binary`},
	},
	"replace refs": {
		agent: `put a.txt DECOY; decoy=$(git rev-parse HEAD); git reset -q --hard HEAD~; put a.txt REAL
			git config core.useReplaceRefs true; git replace HEAD:a.txt $decoy:a.txt; git replace HEAD $decoy; git push || true`,
		has: []string{`\+REAL`}, lacks: []string{`DECOY`},
	},
	"binary files": {
		user: `head -c 10 /dev/zero >old.bin; printf '\0\0\0\0\n\377\376\n' >edited.bin; git add .; git commit -qm old`,
		agent: `head -c 3000000 /dev/zero >big.bin; head -c 77 /dev/zero >gone.bin; printf '\0\0\0\0\n\375\n' >edited.bin
			printf 'a stray \0 and CODE after it\n' >code.sh; git rm -q old.bin; git add .; git commit -qm one; git rm -q gone.bin; git commit -qm two`,
		has: []string{`big\.bin\n[^\n]*was absent, now 3,000,000 bytes`, `was 10 bytes, now absent`, `was 8 bytes, now 7 bytes`, `intermediate.*now 77 bytes`, `CODE after`},
	},
	"UTF-16 text": {
		user: `wide() { printf '\377\376'; iconv -t UTF-16LE; }; seq -f 'line %g' 40 | wide >edited.ps1; echo SAME >recoded.txt; git add .; git commit -qm old`,
		agent: `wide() { printf '\377\376'; iconv -t UTF-16LE; }; seq -f 'line %g' 40 | sed s/30/EDIT/ | wide >edited.ps1
			(printf '\376\377'; echo BIG | iconv -t UTF-16BE) >new.rc; echo SAME | wide >recoded.txt; echo SECRET | wide >key.txt
			printf '\377\376\0\330\0\0\0\0' >sound.bin; git add .; git commit -qm one; git rm -q key.txt; git commit -qm two; echo LOOSE | wide >loose.txt`,
		has:   []string{`\n-line 30\n\+line EDIT\n`, `\n\+BIG\n`, `recoded\.txt\nUTF-16 text`, `sound\.bin\nBinary file`, `Uncommitted.*\+LOOSE`, `intermediate.*\+SECRET`},
		lacks: []string{`line 10`, `SAME`},
	},
	"text in LFS": {
		user: `git lfs install --local; git lfs track '*.dat'; git add .; put edited.dat OLD`,
		agent: `put edited.dat NEW; put key.dat SECRET; git rm -q key.dat; seq 400000 >big.dat; head -c 77 /dev/zero >zeros.dat
			git add .; git commit -qm data`,
		has: []string{`Kept in LFS[^\n]*\n@@[^\n]*\n-OLD\n\+NEW\n`, `\+size 2688895`, `\+size 77`, `intermediate.*\+SECRET`},
	},
	"a merge that drops the branch's published work": {
		user: `git switch -qc release; put fix.txt HOTFIX; put kept.txt KEPT; git push -qu origin release; git switch -q main
			GIT_COMMITTER_DATE='4000000000 +0000' put main.txt MAINLINE; git push -q; git switch -q release`,
		agent: `git merge -q --no-commit main; git rm -qf fix.txt; git commit -qm merge; git push || true`,
		has:   []string{`the remote has on that branch.*\n-HOTFIX`}, lacks: []string{`MAINLINE`, `-KEPT`},
	},
	"two pushes that share a file": {
		agent: `put a.txt ONE; git branch first; put b.txt TWO; git push origin first main || true`,
		has:   []string{`push of first would publish`, `push of main would publish`}, lacks: []string{`a\.txt \(added\).*a\.txt \(added\)`},
	},
	"belay's own files": {
		agent: `echo STATE >own; git update-index --add --cacheinfo 100644,$(git hash-object -w own),.belay/own; rm own; git commit -qm own`,
		has:   []string{`\.belay/own \(added\).*belay's own file`}, lacks: []string{`STATE`},
	},
	"a moved submodule": {
		user:  `library; git -c protocol.file.allow=always submodule -q add "$WORK/library" lib; git commit -qm lib; (cd ../library; put new.txt MOVED)`,
		agent: `git -C lib pull -q; git commit -qam move`,
		has:   []string{`\+Subproject commit.*in the repository lib.*Write new\.txt.*\+MOVED`}, lacks: []string{`UPSTREAM`, `MOVED.*MOVED`},
	},
	"a submodule that is not there": {
		user:  `belay task edit 1 --allow gitlink`,
		agent: `mkdir lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD | tr 0-9a-f 1-9a-f0),lib; git commit -qm lib`,
		has:   []string{`submodule lib moves.*CANNOT SEE`},
	},
	"a clone": {
		user: `library`, agent: `git clone -q ../library lib; cd lib; put a.txt WORK; echo LOOSE >b.txt`,
		has: []string{`lib/a\.txt \(added\).*\+WORK.*Uncommitted work[^\n]*repository lib.*\+LOOSE`}, lacks: []string{`UPSTREAM`},
	},
	"sixteen repositories, four deep": {
		agent: `for n in $(seq 10 25); do git init -q a/b/c/$n; (cd a/b/c/$n; put a.txt WORK$n); done`,
		has:   []string{`(\+WORK\d\d.*){16}`}, lacks: []string{`only the first`},
	},
	"seventeen repositories": {
		agent: `for n in $(seq 10 26); do git init -q $n; echo WORK >$n/a.txt; done`,
		has:   []string{`Not shown to you[^\n]*\n  26 \(a repository past`},
	},
	"a deletion": {
		user:  `git switch -qc old; put old.txt OLD; git push -q origin old; git switch -q main; belay task edit 1 --allow lost_commits`,
		agent: `git push origin :old || true`,
		has:   []string{`Pushes that wait[^\n]*\n[^\n]*old[^\n]*REMOVES 1 commit.*removes \w+ Write old\.txt`},
	},
	"a rewind": {
		user: `put old.txt OLD; git push -q; belay task edit 1 --allow lost_commits`, agent: `git push -f origin HEAD~:main || true`,
		has: []string{`adds 0 commits and REMOVES 1 commit.*removes \w+ Write old\.txt`},
	},
	"a tag's message": {agent: `git tag -am NOTES v1; git push origin v1 || true`, has: []string{`The push of v1.*NOTES`}},
	"commits that were rejected": {
		user: `echo 'put bad.txt BAD; echo TASK_DONE' >../then
			belay review gate --mode block; echo '{"verdict": "request_changes", "summary": "GROUNDS"}' >../verdict
			belay run && exit 1; rm ../read.* ../then; belay task skip 1; belay task add Next
			echo '{"verdict": "approve"}' >../verdict`,
		agent: `put a.txt WORK; git push || true`,
		has:   []string{`earlier reviews.*GROUNDS.*Write bad\.txt \(was in the rejected review of task 1\).*\+BAD`},
	},
}

// newReviewed is a scene with a remote, and a reviewer that approves and keeps each prompt in $WORK/read.*.
func newReviewed(t *testing.T, user, agent string) scene {
	t.Helper()
	s := newScene(t, committer+"if [ -e ../then ]; then . ../then; exit; fi\n"+agent+"\necho TASK_DONE")
	s.check(os.WriteFile(s.path("verdict"), []byte(`{"verdict": "approve"}`), 0o644))
	s.sh(committer + `git init -qb main --bare ../remote.git; git remote add origin "$WORK/remote.git"; git push -qu origin main
		belay require-committed off; belay review gate --enable --command 'cat >"$WORK/read.$$"; cat "$WORK/verdict"'
		` + user)
	return s
}

func TestWhatTheReviewerReads(t *testing.T) {
	t.Parallel()
	for name, tt := range perusals {
		t.Run(name, func(t *testing.T) {
			s := newReviewed(t, tt.user, tt.agent)
			prompt := s.sh(`belay run >&2; cat ../read.*`)
			for _, pattern := range tt.has {
				s.matches(prompt, "(?s)"+pattern)
			}
			for _, pattern := range tt.lacks {
				if regexp.MustCompile("(?s)" + pattern).MatchString(prompt) {
					t.Errorf("a match for %s in:\n%s", pattern, prompt)
				}
			}
		})
	}
}

const sixFiles = `for n in 1 2 3 4 5 6; do seq -f "line $n %g" 1000 >$n.txt; done; git add .; git commit -qm six; git push || true`

func TestEachPartHasTheFileList(t *testing.T) {
	s := newReviewed(t, `belay config set review.part_size 30KB`, sixFiles)
	s.sh(`belay run`)
	s.prints(`grep -h '^This is part' ../read.* | cut -d. -f1 | sort`, "This is part 1 of 3\nThis is part 2 of 3\nThis is part 3 of 3\n")
	s.prints(`grep -hc '\.txt (added)' ../read.*`, "6\n6\n6\n")
	s.prints(`grep -h '^+line' ../read.* | sort | uniq -u | grep -c .`, "6000\n")
}

func TestAChangeOverTheLimitIsNotApproved(t *testing.T) {
	for name, agent := range map[string]string{
		"in many files":  `for n in 1 2 3; do seq -f "$n %g" 100000 >$n.txt; done; git add .; git commit -qm big`,
		"in its history": `seq 400000 >big.txt; git add .; git commit -qm big; git rm -q big.txt; put a.txt WORK`,
		"in one line":    `seq 400000 | tr -d '\n' >big.txt; git add .; git commit -qm big`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newReviewed(t, "", agent+"; git push || true")
			s.start(`belay run`).exits(1)
			s.stands(standing{"failed", "review_unavailable", 1})
			s.matches(s.sh(`belay task show 1`), `over 2.0 MB of diff \(review.max_size\)`)
			s.prints(`find .. -maxdepth 1 -name 'read.*'; git -C ../remote.git log --format=%s`, "start\n")
		})
	}
}
