package joblog

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTail(t *testing.T) {
	const stamp = "2026-01-02T03:04:05.1234567Z "
	for name, c := range map[string]struct{ log, want string }{
		"empty":                   {"", ""},
		"times":                   {"\ufeff" + stamp + "one\n" + stamp + "two\nXYZ three", "one\ntwo\nXYZ three"},
		"the last failure":        {"##[error]a\nb\n" + stamp + "##[error]c\nupload\n", "##[error]a\nb\n##[error]c\n"},
		"a failure, and clean-up": {"a\n##[error]b\nPost job cleanup.\n##[error]c\n", "a\n##[error]b\n"},
		"a failure in clean-up":   {"Post job cleanup.\n##[error]c\nd\n", "Post job cleanup.\n##[error]c\n"},
		"long after the failure":  {"##[error]a\n" + strings.Repeat("noise\n", 1000), "##[error]a\n"},
		"one long line":           {strings.Repeat("é", 100_000) + "!", strings.Repeat("é", 19) + "!"},
	} {
		if got, err := Tail(strings.NewReader(c.log), 40); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestALogThatBreaksOffIsAnError(t *testing.T) {
	got, err := Tail(io.MultiReader(strings.NewReader("start\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), 40)
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}
