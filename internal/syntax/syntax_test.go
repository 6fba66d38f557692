package syntax

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// unhurried has only the bounds that do not depend on the machine.
func unhurried() *Marker { return &Marker{maxBytes, time.Now().Add(time.Hour)} }

func drawn(m *Marker, name, code string) string {
	var lines []string
	for _, spans := range m.Mark(name, strings.Split(code, "\n")) {
		line := ""
		for _, span := range spans {
			if span.Class != "" {
				span.Text = span.Class + "«" + span.Text + "»"
			}
			line += span.Text
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestCodeIsMarkedByItsFilesName(t *testing.T) {
	for _, c := range [][3]string{
		{"a/b.go", "if iffy2 == 0x1f { // \"why\"\n\ts := `a\nif` + \"\\\"//\"", "k«if» iffy2 == m«0x1f» { c«// \"why\"»\n\ts := s«`a»\ns«if`» + s«\"\\\"//\"»"},
		{"a.TS", "/* one\n\ntwo */ let a = 'b'", "c«/* one»\n\nc«two */» k«let» a = s«'b'»"},
		{"a.rs", "fn f<'a>(c: &'a str) { 'x' }", "k«fn» f<'a>(c: &'a str) { s«'x'» }"},
		{"a.py", "def f(): return f'{a}' # b", "k«def» f(): k«return» fs«'{a}'» c«# b»"},
		{"Makefile", "echo $# ${a#b} # c", "echo nt«$#» nt«${a#b}» c«# c»"},
		{"a.sql", "Select 1.5 -- a", "k«Select» m«1.5» c«-- a»"},
		{"a.json", `{"a": "b", "c": null}`, `{nt«"a"»: s«"b"», nt«"c"»: k«null»}`},
		{"a.yml", "- run-on: don't http://a#b", "- nt«run-on»: don't http://a#b"},
		{"a.html", `<a href="b">it's`, `nt«<a» href=s«"b"»>it's`},
		{"a.unknown", "if 1", "if 1"},
	} {
		if got := drawn(unhurried(), c[0], c[1]); got != c[2] {
			t.Errorf("%s:\n%s\nwant:\n%s", c[0], got, c[2])
		}
	}
}

func TestEveryLanguageKeepsTheText(t *testing.T) {
	pieces := rapid.SampledFrom(append(strings.Fields("\" ' ` \"\"\" \\ /* */ // # <!-- --> < = : $ ${ @ if 1 é \xff"), " ", "\t", "\r", "\n", "\x00"))
	rapid.Check(t, func(t *rapid.T) {
		lines := strings.Split(strings.Join(rapid.SliceOf(pieces).Draw(t, "code"), ""), "\n")
		for _, l := range languages() {
			var got []string
			for _, spans := range unhurried().Mark(strings.Fields(l.files)[0], lines) {
				got = append(got, "")
				for _, span := range spans {
					got[len(got)-1] += span.Text
				}
			}
			if !slices.Equal(got, lines) {
				t.Fatalf("%s: %q became %q", l.files, lines, got)
			}
		}
	})
}

func TestWhatIsBeyondTheBoundsStaysPlain(t *testing.T) {
	long := strings.Repeat("if ", longestLine)
	if got := drawn(unhurried(), "a.go", long+"\nif"); got != long+"\nk«if»" {
		t.Errorf("a long line and the next became %q", got)
	}
	m, half := unhurried(), strings.Repeat("//"+strings.Repeat("x", 98)+"\n", maxBytes/200)
	if first, second := drawn(m, "a.go", half), drawn(m, "a.go", half); first == half || second != half {
		t.Error("the bound on bytes did not fall between two halves")
	}
	if got := drawn(&Marker{maxBytes, time.Now()}, "a.go", "if"); got != "if" {
		t.Errorf("with no time left, it made %q", got)
	}
}
