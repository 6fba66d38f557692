package hidden

import "testing"

func TestCommandsAreHiddenWhereverTheyAreQuoted(t *testing.T) {
	var c Commands
	c.Add("make", "KEY='s3cret' ./check\n  --all <in", "")
	for _, one := range []struct {
		hide     func([]byte) []byte
		in, want string
	}{
		{c.InHTML, "<p>run KEY=&#39;s3cret&#39; ./check --all &lt;in, &amp; make</p>", "<p>run (hidden), &amp; make</p>"},
		{c.InHTML, "<p>KEY=&#39;s3cret&#39; ./…</p>", "<p>(hidden)…</p>"},
		{c.InJSON, `{"a":"\"KEY='s3cret' ./check\n  --all \u003cin\"","check":"make"}`, `{"a":"\"(hidden)\"","check":"(hidden)"}`},
		{c.InJSON, `{"title":"make","check":"passed","check.command":"make"}`, `{"title":"make","check":"passed","check.command":"(hidden)"}`},
	} {
		if got := string(one.hide([]byte(one.in))); got != one.want {
			t.Errorf("%s\n got %s\nwant %s", one.in, got, one.want)
		}
	}
}
