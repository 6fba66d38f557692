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
	err := s.unfit(box.Outcome{Death: &box.Death{Code: 125, Said: said}})
	if err == nil || !strings.Contains(err.Error(), "man subuid") || strings.Contains(err.Error(), "belay sandbox image") {
		t.Errorf("the error is %v, want the advice on ids alone", err)
	}
}
