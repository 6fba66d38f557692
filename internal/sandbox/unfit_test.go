package sandbox

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/task"
)

func TestAUserWithoutSubordinateIDsIsNotToldToBuildAnImage(t *testing.T) {
	// podman 4.3 says this.
	const said = "Error: keep-id requires additional UIDs or GIDs defined in /etc/subuid and /etc/subgid to function correctly"
	var s Sandbox
	s.Kind = task.Container
	err := s.startError(box.Outcome{EarlyExit: &box.EarlyExit{Code: 125, Stderr: said}})
	if err == nil || !strings.Contains(err.Error(), "man subuid") || strings.Contains(err.Error(), "belay sandbox image") {
		t.Errorf("the error is %v, want the advice on ids alone", err)
	}
}
