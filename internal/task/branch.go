package task

import "strings"

// BranchPrefix starts the name of every task's own branch.
const BranchPrefix = "belay/task-"

// Slug is the lower-case letters and digits of s, with hyphens between its words.
func Slug(s string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
}
