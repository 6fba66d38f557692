//go:build !full

package e2e

const verdictSeeds = 6
