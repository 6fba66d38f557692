package text

import (
	"bytes"
	"time"
)

// Ticker is a writer that passes on the last line of what it gets, a few times a second at most.
type Ticker struct {
	Show  func(line string)
	shown time.Time
}

func (t *Ticker) Write(p []byte) (int, error) {
	if time.Since(t.shown) > 100*time.Millisecond {
		chunk := bytes.TrimSpace(p)
		if line := Line(string(chunk[bytes.LastIndexAny(chunk, "\r\n")+1:]), 200); line != "" {
			t.shown = time.Now()
			t.Show(line)
		}
	}
	return len(p), nil
}
