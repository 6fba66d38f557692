//go:build full

package e2e

import "testing"

func TestReproduceInFull(t *testing.T) { tellReproduced(t, "testdata/reproduce/full") }
