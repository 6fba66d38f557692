//go:build !full

package engines

const full = false
