package donecheck_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/donecheck"
)

func FuzzCarry(f *testing.F) {
	name := strings.Repeat("a", 40)
	f.Add(`{"format":1,"task_id":7,"top":"/r","paths":["a","\"\\xff\""],"head":"`+name+`","more":{"mixed":["a"],"stashes":["`+name+
		`"],"strays":[{"branch":"b","tip":"`+name+`"}],"made":["`+name+`"],"operation":"merge","on_branch":true}}`, "\"quoted\"")
	f.Add("\ufeff"+`{"format":1,"task_id":7,"unborn":true,"at":"2999-01-01T00:00:00+01:00"}`+"\r\n", "\xff\n")
	f.Add(`{"format":2,"task_id":8,"more":{"stashes":["--all"]}}`, "")
	file := filepath.Join(f.TempDir(), "7"+donecheck.CarrySuffix)
	f.Fuzz(func(t *testing.T, content, path string) {
		read := func(data []byte) (*donecheck.Carry, error) {
			if err := os.WriteFile(file, data, 0o600); err != nil {
				t.Fatal(err)
			}
			return donecheck.ReadCarry(file, 7)
		}
		carry, err := read([]byte(content))
		if carry == nil {
			carry = &donecheck.Carry{Format: 1, TaskID: 7}
		} else if err != nil || carry.Format != 1 || carry.TaskID != 7 {
			t.Fatalf("got %+v, %v", carry, err)
		}
		for _, commit := range carry.Commits() {
			if len(commit) != 40 && len(commit) != 64 || strings.Trim(string(commit), "0123456789abcdef") != "" {
				t.Fatalf("%q would become an argument of git", commit)
			}
		}
		// What was read can be handed on, with any path at all, and loses nothing.
		carry.Top, carry.Paths = path, append(carry.Paths, path)
		written, err := json.Marshal(carry)
		if err != nil {
			t.Fatal(err)
		}
		again, err := read(written)
		if err != nil || again == nil || again.Top != path || !slices.Equal(again.Paths, carry.Paths) || !slices.Equal(again.Commits(), carry.Commits()) {
			t.Fatalf("%s came back as %+v, %v", written, again, err)
		}
		if rewritten, err := json.Marshal(again); err != nil || !bytes.Equal(rewritten, written) {
			t.Fatalf("%s came back as %s, %v", written, rewritten, err)
		}
		if half, err := read(written[:len(content)%len(written)]); err == nil {
			t.Fatalf("a torn file passed as %+v", half)
		}
	})
}
