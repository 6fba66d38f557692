package forge_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/testkit/forgetest"
)

func testLabelled(t *testing.T, s *scene) {
	wanted := s.OpenIssue(reader, "Add search", "By title.")
	closed := s.OpenIssue(reader, "Closed", "")
	s.OpenIssue(reader, "Unlabelled", "")
	pull, _ := s.propose("labelled")
	same(t, "issues with a label that does not exist", len(must(s.api.Labelled(t.Context(), "do it"))(t)), 0)
	for _, number := range []forge.Number{wanted, closed, pull} {
		s.Label(owner, number, "do it")
	}
	s.Close(owner, closed)
	listed := must(s.api.Labelled(t.Context(), "do it"))(t)
	if len(listed) != 1 || listed[0].Number != wanted {
		t.Fatalf("got %+v, want only %d", listed, wanted)
	}

	s.Unlabel(writer, wanted, "do it")
	same(t, "labeller once the label is gone", must(s.api.Issue(t.Context(), wanted, "do it"))(t).LabelledBy, "")
	s.Label(writer, wanted, "do it")
	s.Label(owner, wanted, "other")
	issue := must(s.api.Issue(t.Context(), wanted, "do it"))(t)
	same(t, "issue", issue, forge.Issue{
		Number: wanted, URL: fmt.Sprintf("%s/owner/project/issues/%d", s.Settings().URL, wanted),
		Title: "Add search", Body: "By title.", Author: reader, LabelledBy: writer, Editors: issue.Editors,
	})
}

func testEditors(t *testing.T, s *scene) {
	editors := func(number forge.Number) []forge.Login {
		return must(s.api.Issue(t.Context(), number, "edits"))(t).Editors
	}
	before, after, renamed := s.OpenIssue(reader, "A", "First."), s.OpenIssue(reader, "B", "First."), s.OpenIssue(reader, "C", "First.")
	s.Label(writer, after, "edits")
	s.Edit(reader, before, "A2", "Second.")
	forgetest.NextSecond()
	s.Label(writer, before, "edits")
	s.Label(writer, renamed, "edits")
	s.Edit(owner, renamed, "C2", "")
	s.Edit(reader, after, "", "Second.")
	s.Comment(writer, after, "This must not cover the edit.")

	same(t, "editors before the label", editors(before), nil)
	same(t, "editors after the label", editors(after), []forge.Login{reader})
	if got := editors(renamed); !slices.Contains(got, owner) {
		t.Errorf("editors of the title: got %v, want %s among them", got, owner)
	}
}

func testVersions(t *testing.T, s *scene) {
	issue := func(string) forge.Number {
		number := s.OpenIssue(reader, "Title", "Body.")
		s.Label(writer, number, "versioned")
		return number
	}
	pull := func(branch string) forge.Number {
		number, _ := s.propose(branch)
		return number
	}
	line := forgetest.Comment{Path: "line.txt", Line: 1, Body: "Here."}
	changes := []struct {
		name   string
		create func(name string) forge.Number
		change func(forge.Number)
	}{
		{"issue-edit", issue, func(n forge.Number) { s.Edit(reader, n, "", "Other.") }},
		{"issue-comment", issue, func(n forge.Number) { s.Comment(reader, n, "Hello.") }},
		{"issue-relabel", issue, func(n forge.Number) { s.Unlabel(owner, n, "versioned"); s.Label(owner, n, "versioned") }},
		{"edit", pull, func(n forge.Number) { s.Edit(writer, n, "", "Other.") }},
		{"label", pull, func(n forge.Number) { s.Label(writer, n, "seen") }},
		{"comment", pull, func(n forge.Number) { s.Comment(reader, n, "Hello.") }},
		{"approval", pull, func(n forge.Number) { s.Review(writer, n, forgetest.Approve, "") }},
		{"objection", pull, func(n forge.Number) { s.Review(writer, n, forgetest.RequestChanges, "No.") }},
		{"line", pull, func(n forge.Number) { s.Review(writer, n, forgetest.NoVerdict, "", line) }},
		{"push", pull, func(forge.Number) { s.push("push", "push.txt", "more\n") }},
	}
	numbers := map[string]forge.Number{"untouched": pull("untouched")}
	for _, each := range changes {
		numbers[each.name] = each.create(each.name)
	}
	before := s.quietVersions()
	for _, each := range changes {
		each.change(numbers[each.name])
	}
	after := s.quietVersions()
	for name, number := range numbers {
		same(t, name+" changes the version", before[number] != after[number], name != "untouched")
	}

	// An approval without a text changes nothing in a list but the time.
	number := numbers["untouched"]
	forgetest.NextSecond()
	s.Review(writer, number, forgetest.Approve, "")
	between := s.versions()[number]
	s.Review(owner, number, forgetest.Approve, "")
	if s.quietVersions()[number] == between {
		t.Error("a second review right after the first has left the version as it was")
	}
}
