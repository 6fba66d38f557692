package transcript

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const secret = "QQQQ-ZZZZ-QQQQ-ZZZZ"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, writes ...string) (f *File, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "artifacts", "1.log")
	f, err := Create(path, NewMasker(nil, secret))
	check(t, err)
	for _, s := range writes {
		_, err := io.WriteString(f, s)
		check(t, err)
	}
	return f, path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func record(t *testing.T, writes ...string) string {
	t.Helper()
	f, path := create(t, writes...)
	check(t, f.Close())
	return read(t, path)
}

// filler is n bytes of lines.
func filler(n int) string { return strings.Repeat(strings.Repeat(".", 63)+"\n", n/64+1)[:n] }

func TestASecretIsMaskedWhereverAWriteEnds(t *testing.T) {
	const all = "one " + secret + "\ntwo " + secret
	for i := range len(all) {
		if got := record(t, all[:i], all[i:]); got != "one [masked]\ntwo [masked]" {
			t.Errorf("split at %d: %q", i, got)
		}
	}
}

func TestASecretIsMaskedAcrossTheBounds(t *testing.T) {
	half := len(secret) / 2
	for name, writes := range map[string][]string{
		"the head's end":              {filler(headBytes - half), secret + "\n"},
		"the head's end, before loss": {filler(headBytes - half), secret, filler(2 * tailBytes)},
		"the tail's start":            {filler(headBytes + 100), secret, filler(tailBytes - half)},
		"the tail's start, one line":  {filler(headBytes + 100), secret, strings.Repeat(".", tailBytes-half)},
		"4 KiB into the tail's line":  {filler(headBytes + 100), strings.Repeat(".", 4096-half), secret, strings.Repeat(".", tailBytes-4096-half-1)},
	} {
		t.Run(name, func(t *testing.T) {
			if got := record(t, writes...); strings.ContainsAny(got, "QZ") {
				t.Errorf("a part of the secret is left: %q", strings.Trim(got[strings.IndexAny(got, "QZ"):][:half], "."))
			}
		})
	}
}

func TestALongTranscriptKeepsItsStartAndEnd(t *testing.T) {
	all := "start\n" + filler(3*(headBytes+tailBytes)) + "end"
	got := record(t, all[:100], all[100:headBytes+7], all[headBytes+7:])
	head, rest, _ := strings.Cut(got, "[... ")
	count, tail, _ := strings.Cut(rest, " bytes left out ...]\n")
	if len(head) > headBytes || len(tail) > tailBytes || len(head) < headBytes/2 || len(tail) < tailBytes/2 {
		t.Fatalf("kept the first %d and the last %d bytes", len(head), len(tail))
	}
	if !strings.HasPrefix(all, head) || !strings.HasSuffix(all, tail) || count != fmt.Sprint(len(all)-len(head)-len(tail)) {
		t.Errorf("%d bytes, %s left out and %d more do not make up the %d written", len(head), count, len(tail), len(all))
	}
}

func TestATranscriptWithinTheBoundsIsWhole(t *testing.T) {
	if all := filler(headBytes + tailBytes); record(t, all) != all {
		t.Error("the transcript differs from what was written")
	}
}

func TestWholeLinesReachTheDiskAtOnce(t *testing.T) {
	f, path := create(t, "whole\n"+secret[:10])
	if got := read(t, path); got != "whole\n" {
		t.Errorf("on disk: %q", got)
	}
	check(t, f.Close())
}

func TestADeletedTranscriptIsPutBack(t *testing.T) {
	f, path := create(t, "before\nafter")
	check(t, os.RemoveAll(filepath.Dir(path)))
	check(t, f.Close())
	info, err := os.Stat(path)
	check(t, err)
	if got := read(t, path); got != "before\nafter" || info.Mode().Perm() != 0o600 {
		t.Errorf("put back %q with mode %s", got, info.Mode())
	}
}
