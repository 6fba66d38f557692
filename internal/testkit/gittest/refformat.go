package gittest

import "os"

// RefFormat is the format in which the tests' new repositories keep their refs.
// It is empty, for git's default, unless scripts/test-reftable has set it.
func RefFormat() string { return os.Getenv("BELAY_TEST_REF_FORMAT") }

// RefFormatConfig is what a user's .gitconfig needs for [RefFormat].
func RefFormatConfig() string {
	if RefFormat() == "" {
		return ""
	}
	return "[init]\n\tdefaultRefFormat = " + RefFormat() + "\n"
}
