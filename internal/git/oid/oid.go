// Package oid defines the name of a git object, for packages that refer to commits but must not import package git.
package oid

import "strings"

// ID is the full name of an object. The empty ID is no object.
type ID string

// Sound reports whether an ID from an untrusted source is empty, or a full SHA-1 or SHA-256 name.
func (id ID) Sound() bool {
	return id == "" || (len(id) == 40 || len(id) == 64) && strings.Trim(string(id), "0123456789abcdef") == ""
}

// Short is the abbreviation that belay shows.
func (id ID) Short() string { return string(id[:min(len(id), 12)]) }
