package home_test

import (
	"database/sql"
	"errors"
	"os"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
)

// Each commit is named for what format 5 knew of it.
const formatFiveRows = `
INSERT INTO reviews (id, task_id, attempt, review, commits) VALUES
	(1, 1, 1, '{"verdict":"request_changes","mode":"fix","provider":"codex","summary":"No.","findings":null,"time":"2026-01-01T00:00:00Z"}', '["fixed"]'),
	(2, 1, 1, '{"verdict":"approve","mode":"fix","provider":"codex","summary":"","findings":[],"time":"2026-01-01T00:00:01Z"}', '["fixed"]'),
	(3, 2, 1, '{"verdict":"request_changes","mode":"advisory","provider":"codex","summary":"No.","findings":[]}', '["advised"]'),
	(4, 3, 1, '{"verdict":"request_changes","mode":"block","summary":"Leaks.","findings":[{"severity":"major","file":"a","line":2,"message":"Key."}]}', '["rejected"]'),
	(5, 4, 1, '{"verdict":"unavailable","mode":"block"}', 'null');
INSERT INTO rejected VALUES ('rejected', 4);
INSERT INTO vouched VALUES ('fixed', 1), ('merge', 1), ('advised', 1), ('ungated', 0);
INSERT INTO settings VALUES ('feature.left_unapproved', 'left also-left');`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestApprovalsOfFormatFiveMoveToTheLedger(t *testing.T) {
	dir := statedir.Dir{Root: t.TempDir()}
	must(t, os.MkdirAll(dir.Path(), 0o700))
	db, err := sql.Open("sqlite", dir.Store())
	must(t, err)
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, os.DirFS("../store/migrations"))
	must(t, err)
	_, err = provider.UpTo(t.Context(), 5)
	must(t, err)
	_, err = db.ExecContext(t.Context(), formatFiveRows)
	must(t, errors.Join(err, db.Close()))

	h, err := home.Open(t.Context(), dir)
	must(t, err)
	defer func() { must(t, h.Store.Close()) }()
	ledger, err := h.Approvals(t.Context(), nil)
	must(t, err)

	const granted approval.Cause = 0
	for commit, want := range map[git.OID][2]approval.Cause{
		"fixed": {granted, granted}, "merge": {granted, granted},
		"advised": {granted, approval.NotApproved}, "ungated": {granted, approval.Unreviewed},
		"rejected": {approval.Rejected, approval.Rejected}, "also-left": {approval.Unreviewed, approval.LeftByFeature},
	} {
		var got [2]approval.Cause
		for i, gate := range []task.Mode{"", task.Block} {
			_, err := ledger.Authorize(commit, []git.OID{commit}, approval.Policy{Gate: gate})
			if refusal, ok := errors.AsType[*approval.Refusal](err); ok {
				got[i] = refusal.Cause
			} else {
				must(t, err)
			}
		}
		if got != want {
			t.Errorf("%s without a gate and with one: %v, want %v", commit, got, want)
		}
	}
	rejections, err := ledger.Rejections()
	must(t, err)
	if r := rejections["rejected"]; len(rejections) != 1 || r.Foreign || r.Task != 3 || r.Grounds != "Leaks.\n- [major] a:2: Key." {
		t.Errorf("the rejections are %+v", rejections)
	}
}
