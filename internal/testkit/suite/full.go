//go:build full

package suite

// Full says that the tests were built with -tags full.
const Full = true
