package review

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func (c *Change) with(heading, content string) *Change {
	s := &section{heading: heading}
	s.text.WriteString(content)
	c.sections = append(c.sections, s)
	return c
}

func TestPartsLoseNoByte(t *testing.T) {
	pieces := []string{"\n", "\ndiff --git a/x b/x\n", "+line\n", "é", "\uFFFD", "🧗", strings.Repeat("long", 40)}
	for seed := range uint64(3000) {
		random, change, want := rand.New(rand.NewPCG(seed, 0)), &Change{}, map[string]string{}
		for i := range 1 + random.IntN(4) {
			heading := fmt.Sprint("section ", i)
			for range 1 + random.IntN(60) {
				want[heading] += pieces[random.IntN(len(pieces))]
			}
			change.with(heading, want[heading])
		}
		size, got := utf8.UTFMax+random.IntN(400), map[string]string{}
		for i, part := range change.Parts(size) {
			var used int
			for _, excerpt := range part {
				heading, _, _ := strings.Cut(excerpt.Heading, ",")
				got[heading] += excerpt.Text
				if used += len(excerpt.Text); !utf8.ValidString(excerpt.Text) {
					t.Fatalf("seed %d: part %d splits a character", seed, i)
				}
			}
			if used == 0 || used > size {
				t.Fatalf("seed %d: part %d has %d bytes, want 1 to %d", seed, i, used, size)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: the parts hold %q, want %q", seed, got, want)
		}
	}
}

func TestPartsBreakBetweenFilesAndNameASplitOne(t *testing.T) {
	const a, b, more = "diff --git a/a b/a\n+1\n", "diff --git a/b b/b\n+2222222222\n", "+3333333333\n"
	want := [][]Excerpt{{{"H", a}}, {{"H, continued", b}}, {{"H, continued within a/b b/b", more}}}
	if got := new(Change).with("H", a+b+more).Parts(40); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
