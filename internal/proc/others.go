package proc

import (
	"bytes"
	"fmt"
)

// Other is a running process that belay need not have started. Belay only looks at it.
type Other int

// Others lists the running processes.
func Others() (others []Other, err error) {
	pids, err := processIDs()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	for _, pid := range pids {
		if !exited(pid) {
			others = append(others, Other(pid))
		}
	}
	return others, nil
}

// Mentions reports whether the process was started with s in its arguments or its environment.
func (p Other) Mentions(s string) bool {
	return bytes.Contains(arguments(int(p)), []byte(s)) || bytes.Contains(environment(int(p)), []byte(s))
}
