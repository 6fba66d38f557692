package gittest_test

import (
	"testing"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func TestARepositoryHasTheRefFormatThatWasAskedFor(t *testing.T) {
	got := gittest.New(t).Git("config", "--default=", "extensions.refStorage")
	if want := gittest.RefFormat(); got != want {
		t.Errorf("the ref format is %q, want %q", got, want)
	}
}
