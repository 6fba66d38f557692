// Package crashtest is how Go tests have belay die at a crash point. Such a test belongs in package soak,
// whose checker then reads the scene, unless it needs something that only the scenes of e2e have.
package crashtest

import "github.com/belay-run/belay/internal/crash"

// Killed is the exit code of a process that died of a signal.
const Killed = -1

// DieAt returns the variable with which belay kills itself at a point, or at one visit of it, as in "merged:2".
// It serves as an entry of an environment, and in front of a shell command.
func DieAt(point crash.Point) string { return "BELAY_CRASH_AT=" + string(point) }
