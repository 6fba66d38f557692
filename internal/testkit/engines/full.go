//go:build full

package engines

const full = true
