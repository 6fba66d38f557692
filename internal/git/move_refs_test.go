package git_test

import (
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMovesThatWereAllMadeAlreadyAreNoError(t *testing.T) {
	r := gittest.New(t)
	r.Sh("git commit -q --allow-empty -m first; git branch old")
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	head := git.OID(r.Git("rev-parse", "HEAD"))
	moves := []git.RefMove{{Ref: "refs/heads/new", To: head}, {Ref: "refs/heads/old", From: head}}
	for range 2 {
		if err := repo.MoveRefs(t.Context(), moves, "test"); err != nil {
			t.Fatal(err)
		}
	}
	if err := repo.MoveRefs(t.Context(), append(moves, git.RefMove{Ref: "refs/heads/other", To: head}), "test"); err == nil {
		t.Error("moves of which only some were made are no error")
	}
}
