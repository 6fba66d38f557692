package text_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/text"
)

func TestShaping(t *testing.T) {
	for name, c := range map[string]struct{ got, want string }{
		"Count of one":              {text.Count(1, "commit"), "1 commit"},
		"Count of several":          {text.Count(2, "process"), "2 processes"},
		"Safe shows escapes":        {text.Safe("\x1b[2J\rx\u202e\u009b"), `\x1b[2J\rx\u202e\u009b`},
		"Safe keeps layout":         {text.Safe("é\tb\r\nc\n"), "é\tb\nc\n"},
		"Safe mends bytes":          {text.Safe("a\x9b"), "a\ufffd"},
		"Line joins":                {text.Line(" a\n\tb \a", 10), `a b \a`},
		"Line fits exactly":         {text.Line("ééé", 3), "ééé"},
		"Line cuts":                 {text.Line("éééé", 3), "éé…"},
		"Line skips an indent":      {text.Line(strings.Repeat(" ", 100)+"word", 5), "word"},
		"Line marks a cut in a gap": {text.Line("a"+strings.Repeat(" ", 100)+"b c d", 5), "a b …"},
		"Head":                      {text.Head("aéé", 4), "aé"},
		"Tail":                      {text.Tail("ééa", 4), "…éa"},
		"Tail of what fits":         {text.Tail("ééa", 5), "ééa"},
		"LastLine":                  {text.LastLine("a\r\n b \r\n \n"), "b"},
		"Path that is plain":        {text.Path("dir/é b.go"), "dir/é b.go"},
		"Path with a newline":       {text.Path("a\nb"), `"a\nb"`},
		"Path that is not UTF-8":    {text.Path("a\xff"), `"a\xff"`},
		"Path that ends in a space": {text.Path("a "), `"a "`},
		"Paths that fit":            {text.Paths([]string{"a", "b\t"}, 2), `a, "b\t"`},
		"Paths beyond those listed": {text.Paths([]string{"a", "b", "c", "d"}, 9), "a, b, c and 6 more"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", name, c.got, c.want)
		}
	}
}

func TestDecode(t *testing.T) {
	for _, saved := range []string{"é\n", "é\r\n", "\xef\xbb\xbfé\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got, err := text.Decode([]byte(saved)); got != "é\n" || err != nil {
			t.Errorf("Decode(%q) = %q, %v", saved, got, err)
		}
	}
	if got, err := text.Decode([]byte("caf\xe9\n")); err == nil {
		t.Errorf("Latin-1 was read as %q", got)
	}
}

func TestRawSurvivesJSON(t *testing.T) {
	for _, raw := range []text.Raw{"", "plain é", "a\xff", `"quoted"`, `"open`, `"a\xff"`, "a\n\x00"} {
		data, err := json.Marshal([]text.Raw{raw})
		var back []text.Raw
		if err == nil {
			err = json.Unmarshal(data, &back)
		}
		if err != nil || back[0] != raw {
			t.Errorf("%q came back from %s as %q, %v", raw, data, back, err)
		}
	}
}

func TestTailBufferKeepsTheEnd(t *testing.T) {
	const limit = 5
	all := "abcdefghijklmnopqrstuvwxyz0123456789"
	for size := 1; size <= 3*limit; size++ {
		buffer := text.TailBuffer{Limit: limit}
		for end := size; end <= len(all); end += size {
			n, err := buffer.Write([]byte(all[end-size : end]))
			dropped := max(0, end-limit)
			if n != size || err != nil || buffer.String() != all[dropped:end] || buffer.Dropped() != int64(dropped) {
				t.Fatalf("after %d bytes, %d at a time: kept %q, dropped %d, wrote %d, %v", end, size, &buffer, buffer.Dropped(), n, err)
			}
		}
	}
}

func TestExcerptKeepsTheFirstLineAndTheLast(t *testing.T) {
	if got, want := text.Excerpt("1\n2\n3\n4\n5\n", 3), "1\n[2 lines left out]\n4\n5"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNothingEndsACodeBlock(t *testing.T) {
	if got, want := text.CodeBlock("a\n```\n@b", "  "), "  ````text\n  a\n  ```\n  @b\n  ````\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
