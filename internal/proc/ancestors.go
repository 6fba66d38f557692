package proc

import (
	"bytes"
	"os"
)

// AncestorHas reports whether a process above this one was started with the
// variable set to value, which a process in between may have withheld.
func AncestorHas(name, value string) bool {
	entry := []byte("\x00" + name + "=" + value + "\x00")
	for pid := os.Getppid(); pid > 1; pid = parent(pid) {
		if bytes.Contains(append([]byte{0}, environment(pid)...), entry) {
			return true
		}
	}
	return false
}
