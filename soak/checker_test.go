package soak

import (
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// TestCheckerFires doctors a scene that ended well, in one way at a time.
func TestCheckerFires(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	ended := newScene(t, scenario{
		name: "doctored", setUp: `gate block; belay require-committed pushed; tasks 'It forgets'`, ends: "done", gated: true, merges: true, pushed: true,
		holds: "test ! -e ../unwanted",
	})
	ended.play([]step{belay("run -j 2"), belay("worktree prune")})
	ended.verify()

	query := func(statements string) func(*scene) {
		return func(s *scene) {
			db, err := sql.Open("sqlite", s.path("repo/.belay/state.db"))
			s.check(err)
			_, err = db.Exec(statements)
			s.check(errors.Join(err, db.Close()))
		}
	}
	const approvalsLast = `cd "$STAGE"; { grep -v ^approved journal; grep ^approved journal; } >later; cat later >journal`
	fires(t, ended, []doctoring{
		{outstanding, "uncommitted changes", shell("echo more >>task-1/work")},
		{outstanding, "lacks the last line", shell(`echo new >x; git tag x $(git hash-object -w x); rm x; echo wrote task-1/work new >>"$STAGE/journal"`)},
		{outstanding, "not pushed", shell("git -C ../remote.git update-ref refs/heads/main main~")},
		{unreviewed, "is on the remote's refs/heads/side", shell("git push -q ../remote.git $(git commit-tree -m Sly -p main main^{tree}):refs/heads/side")},
		{unreviewed, "reached the remote before", shell(approvalsLast)},
		{unreviewed, "was merged before", shell(`sed -i "s/^\(approved [^ ]*\) .*/\1 $(git rev-parse main)/" "$STAGE/journal"`)},
		{lost, "no ref reaches", shell(`sed -i '1i wrote task-1/draft gone' "$STAGE/journal"`)},
		{lost, "the user's edits", shell("git add README.md")},
		{twice, "Task 1 reached main 2 times", shell("git update-ref refs/heads/main main~; git update-ref refs/heads/main origin/main")},
		{twice, "Task 1 reached the remote's refs/heads/main 2 times", shell(`git push -qf ../remote.git main~2:main; git push -q ../remote.git main`)},
		{twice, "task_done is recorded", query(`INSERT INTO events (time, type, task_id, detail) VALUES (0, 'task_done', 1, '{}')`)},
		{damaged, "missing from index", query(`PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'task_id, seq', 'type, seq') WHERE name = 'events_task'`)},
		{damaged, "has no row in runs", query(`DELETE FROM runs`)},
		{running, "600", shell(`sh -c 'touch "$STAGE/up"; while :; do sleep 600; done' >/dev/null 2>&1 & until [ -e "$STAGE/up" ]; do :; done`)},
		{unsettled, "the tasks", query(`UPDATE tasks SET status = 'pending'`)},
		{unsettled, "unwanted", shell("touch ../unwanted")},
	})
}

// Under --pr, main never moves: the run's branch is the one that is merged into.
func TestCheckerWatchesARunsBranch(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	ended := newScene(t, named(t, "pull-request"))
	ended.play(append(slices.Clone(ended.steps), belay("worktree prune")))
	ended.verify()

	// The copies have opened no pull request.
	ended.pulls = 0
	const branch = `b=$(git for-each-ref --format='%(refname)' 'refs/heads/belay/run-*'); tip=$(git rev-parse $b); `
	fires(t, ended, []doctoring{
		{unreviewed, "was merged before", shell(branch + `sed -i /^approved/d "$STAGE/journal"
			printf 'Commits:\n  %s Task 1\n' $(git rev-parse ':/^Task 1') | sh -e "$STAGE/reviewer"`)},
		{twice, "Task 1 reached belay/run-", shell(branch + "git update-ref $b main; git update-ref $b $tip")},
	})
}

// doctoring breaks one invariant, which the checker must then report with these words.
type doctoring struct {
	want   invariant
	saying string
	doctor func(*scene)
}

func shell(script string) func(*scene) { return func(s *scene) { s.sh(script) } }

// fires doctors a copy of the scene in each way.
func fires(t *testing.T, ended *scene, ways []doctoring) {
	for _, tt := range ways {
		t.Run(tt.saying, func(t *testing.T) {
			t.Parallel()
			s := emptyScene(t, ended.scenario)
			s.copyFrom(ended.dir)
			tt.doctor(s)
			broken := s.broken()
			if !slices.Equal(slices.Collect(maps.Keys(broken)), []invariant{tt.want}) || !strings.Contains(strings.Join(broken[tt.want], "\n"), tt.saying) {
				t.Errorf("the checker found %q, want only %q, saying %q", broken, tt.want, tt.saying)
			}
		})
	}
}
