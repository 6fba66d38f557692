package agent

import (
	"bytes"
	"slices"
	"testing"
)

// FuzzLines checks that events are the same however the pipe cuts them up.
func FuzzLines(f *testing.F) {
	f.Add([]byte("{}\n\n{\"a\":1}\r\nlast"), uint8(2))
	f.Fuzz(func(t *testing.T, out []byte, size uint8) {
		var got [][]byte
		w := &lineWriter{emit: func(line []byte) { got = append(got, bytes.Clone(line)) }}
		for piece := range slices.Chunk(out, int(size)+1) {
			if n, err := w.Write(piece); n != len(piece) || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", n, len(piece), err)
			}
		}
		w.flush()
		if want := slices.Collect(bytes.Lines(out)); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
