package proc

import (
	"bytes"
	"os"
	"strings"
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

// Ancestors returns the command lines of the n processes above this one, nearest first.
func Ancestors(n int) (lines [][]string) {
	for pid := os.Getppid(); pid > 1 && len(lines) < n; pid = parent(pid) {
		lines = append(lines, strings.Split(string(arguments(pid)), "\x00"))
	}
	return lines
}
