package git

import (
	"bufio"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/text"
)

// importBranch exists only inside git fast-import, which never writes it.
const importBranch = "refs/belay/import"

// Importer writes objects in one run of git fast-import. That needs no index,
// identity, filter or signer, and reads only the trees that it changes.
type Importer struct {
	repo  *Repo
	out   *bufio.Writer
	marks int
}

// Parent names a commit to an Importer: an OID, or the mark of a commit that it has just made.
type Parent string

// Edit puts an object at a path of a tree. The zero Object removes the path. The first of a list may have no path, and then replaces the whole tree.
type Edit struct {
	Path   text.Raw
	Object Object
}

// Import runs git fast-import while write creates objects, and returns the OID of the commit that write returns.
func (r *Repo) Import(ctx context.Context, write func(*Importer) (Parent, error)) (OID, error) {
	stream, feed := io.Pipe()
	var writer errgroup.Group
	writer.Go(func() error {
		im := &Importer{repo: r, out: bufio.NewWriterSize(feed, 64<<10)}
		commit, err := write(im)
		if err != nil {
			commit = ""
		}
		// End the stream properly even after a failure, or git leaves a crash report behind.
		im.printf("reset %s\n\n", importBranch)
		if commit != "" {
			im.printf("get-mark %s\n", commit)
		}
		im.printf("done\n")
		return errors.Join(err, im.out.Flush(), feed.Close())
	})
	c := command("fast-import", "--quiet", "--done", "--big-file-threshold=8m").withConfig("core.ignoreCase=false")
	c.stdin = stream
	out, gitErr := r.line(ctx, c)
	writeErr := errors.Join(stream.Close(), writer.Wait())
	if gitErr != nil {
		return "", gitErr
	}
	return OID(out), writeErr
}

// printf writes to the stream. Flush reports any failure later.
func (im *Importer) printf(format string, args ...any) { _, _ = fmt.Fprintf(im.out, format, args...) }

// Blob stores size bytes of content. If content ends early or fails, Blob pads it to keep the stream valid, and returns the error.
func (im *Importer) Blob(content io.Reader, size int64) (OID, error) {
	name := im.repo.blobHash(size)
	im.printf("blob\ndata %d\n", size)
	n, err := io.CopyN(io.MultiWriter(im.out, name), content, size)
	for n < size && im.out.WriteByte(0) == nil {
		n++
	}
	im.printf("\n")
	return OID(hex.EncodeToString(name.Sum(nil))), err
}

// blobHash gives the name of a blob once its content has been written to it.
func (r *Repo) blobHash(size int64) hash.Hash {
	name := sha1.New()
	if r.SHA256 {
		name = sha256.New()
	}
	name.Write(fmt.Appendf(nil, "blob %d\x00", size))
	return name
}

// BlobOf is the name that a blob with this content has.
func (r *Repo) BlobOf(content []byte) OID {
	name := r.blobHash(int64(len(content)))
	name.Write(content)
	return OID(hex.EncodeToString(name.Sum(nil)))
}

// SetRef points ref at a commit, once all of the objects are stored.
func (im *Importer) SetRef(ref Ref, commit Parent) { im.printf("reset %s\nfrom %s\n\n", ref, commit) }

// Commit makes a commit whose tree is that of from, which becomes its first
// parent, with edits applied. An empty from is the empty tree.
func (im *Importer) Commit(message string, from Parent, edits []Edit, otherParents ...Parent) Parent {
	im.marks++
	mark := Parent(":" + strconv.Itoa(im.marks))
	im.printf("reset %s\n\ncommit %[1]s\nmark %s\ncommitter belay <belay@localhost> %d +0000\ndata %d\n%s\n",
		importBranch, mark, time.Now().Unix(), len(message), message)
	if from != "" {
		im.printf("from %s\n", from)
	}
	for _, parent := range otherParents {
		im.printf("merge %s\n", parent)
	}
	if len(edits) > 0 && edits[0].Path == "" {
		im.printf("M %s %s \"\"\n", ModeTree, edits[0].Object.OID)
		edits = edits[1:]
	}
	// Removals go first: a path may have changed between file and directory.
	for _, edit := range edits {
		if edit.Object.Mode == "" {
			im.printf("D %s\n", quote(edit.Path))
		}
	}
	for _, edit := range edits {
		if edit.Object.Mode != "" {
			im.printf("M %s %s %s\n", edit.Object.Mode, edit.Object.OID, quote(edit.Path))
		}
	}
	im.printf("\n")
	return mark
}
