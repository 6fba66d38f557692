package text

// TailBuffer is a writer that keeps only the last Limit bytes.
type TailBuffer struct {
	Limit int
	data  []byte
	total int64
}

func (t *TailBuffer) Write(p []byte) (int, error) {
	t.total += int64(len(p))
	keep := p[max(0, len(p)-t.Limit):]
	if len(t.data)+len(keep) > 2*t.Limit {
		t.data = t.data[:copy(t.data, t.data[len(t.data)+len(keep)-t.Limit:])]
	}
	t.data = append(t.data, keep...)
	return len(p), nil
}

func (t *TailBuffer) String() string { return string(t.data[max(0, len(t.data)-t.Limit):]) }

// Dropped counts the bytes that were written and not kept.
func (t *TailBuffer) Dropped() int64 { return max(0, t.total-int64(t.Limit)) }
