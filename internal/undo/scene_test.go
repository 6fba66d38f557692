package undo_test

import (
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// scene is a small repository with its vault.
type scene struct {
	*gittest.Repo
	t     *testing.T
	vault *vault.Vault
}

var limits = repostate.Limits{MaxFile: 1 << 20, MaxIgnoredFile: 1 << 10, MaxIgnored: 1 << 20}

func newScene(t *testing.T) *scene {
	t.Helper()
	s := &scene{Repo: gittest.New(t), t: t}
	s.Sh(prelude + `printf '.env\nsecrets/\n' > .gitignore; put b.txt b; put src/main.c main; put src/deep/util.c util; put 'with space.md' x
		put run.sh true; seq 20 > a.txt; git add -A; git commit -qm first; put b.txt more; git commit -qam second
		git branch topic HEAD~; put .env KEY=1; put secrets/key.pem key`)
	repo, err := git.Open(t.Context(), s.Dir)
	if err == nil {
		s.vault, err = vault.Of(t.Context(), repo)
	}
	s.must(err)
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// turn runs a script as an agent that may write everywhere, and records it as an attempt does.
func (s *scene) turn(script string) *undo.Span {
	s.t.Helper()
	request := repostate.Request{Limits: limits, Own: []text.Raw{""}}
	before, err := repostate.Take(s.t.Context(), s.vault, request)
	s.must(err)
	span := &undo.Span{Kind: undo.Turn, Title: "a turn"}
	for _, w := range before.Worktrees {
		span.Owned = append(span.Owned, w.Name)
	}
	span.Begin(before)
	try(s.Repo, script+"\n")
	span.Ended, request.Since = time.Now(), before
	if before.IsOf(s.vault.Source) {
		after, err := repostate.Take(s.t.Context(), s.vault, request)
		if err == nil {
			span.After = after.Saved
		} else if s.vault.Source.Works(s.t.Context()) {
			s.t.Fatalf("%v, after:\n%s", err, script)
		}
	}
	return span
}

func (s *scene) operation(kind undo.Kind, spans ...*undo.Span) undo.Operation {
	return undo.Operation{Vault: s.vault, Limits: limits, Kind: kind, Spans: spans}
}
