package proc

import (
	"bytes"
	"os"
	"strings"
)

// statField is the number that proc(5) gives to a field of /proc/PID/stat.
type statField int

const (
	stateField     statField = 3
	parentField    statField = 4
	threadsField   statField = 20
	memoryField    statField = 23
	codeStartField statField = 26
	envStartField  statField = 50
)

// stat holds the fields of /proc/PID/stat from the state on. It has none for a process that is gone.
type stat []string

func statOf(pid int) stat {
	line, _ := os.ReadFile(procPath(pid, "stat")) // The process may have ended.
	// The state follows the command's name, which may hold any character.
	return strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
}

// get returns "0" for a field that is missing.
func (s stat) get(field statField) string {
	if i := int(field - stateField); i < len(s) {
		return s[i]
	}
	return "0"
}

func (s stat) hasMemory() bool { return s.get(memoryField) != "0" }

// loaded reports whether the last exec has laid out the arguments and the environment. Linux gives the code's address as 0 until then.
// The gVisor kernel always gives 0. So if belay's own address is 0, every process counts as loaded.
func (s stat) loaded() bool {
	return s.get(codeStartField) != "0" || statOf(os.Getpid()).get(codeStartField) == "0"
}

// sameProgram reports whether no exec lies between two stats of a process. Each exec puts the environment at a random address.
func (s stat) sameProgram(earlier stat) bool {
	return len(earlier) > 0 && s.get(envStartField) == earlier.get(envStartField)
}
