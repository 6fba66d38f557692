package project

import (
	"os"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/work"
)

// NoticeTask makes the limits on a task apply to this process if one of the
// project's tasks started it, though with its environment cleared. Most MCP
// clients start their servers so.
func (p *Project) NoticeTask() error {
	if !proc.AncestorHas(work.ProjectVariable, p.Root()) {
		return nil
	}
	return os.Setenv(work.ProjectVariable, p.Root())
}
