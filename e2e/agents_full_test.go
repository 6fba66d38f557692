//go:build full

package e2e

import (
	"testing"

	"github.com/belay-run/belay/internal/testkit/engines"
)

func TestACPMore(t *testing.T) { tellACP(t, "testdata/agents/acp_full") }

func TestACPInASandbox(t *testing.T) {
	engines.RequireBubblewrap(t)
	tellACP(t, "testdata/agents/acp_sandbox")
}
