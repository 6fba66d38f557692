package mcp

import "testing"

func TestAHugeDiffIsNotKept(t *testing.T) {
	var diff diffHead
	chunk := make([]byte, maxDiff-1)
	for range 3 {
		if n, err := diff.Write(chunk); n != len(chunk) || err != nil {
			t.Fatalf("wrote %d of %d bytes: %v", n, len(chunk), err)
		}
	}
	if len(diff) != maxDiff+1 {
		t.Errorf("kept %d bytes, want %d", len(diff), maxDiff+1)
	}
}
