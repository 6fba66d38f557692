package archive_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/archive"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnArchiveStaysInItsDirectory(t *testing.T) {
	r := gittest.At(t, t.TempDir())
	r.Sh(`mkdir -p from/dir to outside; echo secret >outside/file; echo run >from/dir/script; chmod 700 from/dir/script; mkfifo from/pipe; ln -s ../outside from/link`)
	var packed bytes.Buffer
	must(t, archive.Pack(&packed, r.Path("from"), 1<<20, ".", "absent"))
	must(t, archive.Unpack(bytes.NewReader(packed.Bytes()), r.Path("to")))
	if got := r.Sh(`cd to; find . | sort | xargs; readlink link; test -x dir/script && cat dir/script`); got != ". ./dir ./dir/script ./link\n../outside\nrun" {
		t.Errorf("it unpacks to:\n%s", got)
	}
	if err := archive.Pack(io.Discard, r.Path("from"), 1<<20, "link/file"); err == nil {
		t.Error("a file was packed through a link that leads out")
	}
	r.Sh(`rm -r to/dir; ln -s ../outside to/dir`)
	if err := archive.Unpack(&packed, r.Path("to")); r.Sh("ls outside") != "file" {
		t.Errorf("a file was unpacked through a link that leads out (%v)", err)
	}
	if err := archive.Pack(io.Discard, r.Path("from"), 1000, "."); err == nil || !strings.Contains(err.Error(), "over 1000 B") {
		t.Errorf("past the limit: %v", err)
	}
}
