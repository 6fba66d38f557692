package review

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/encoding/unicode"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// maxLFS is the size of the largest LFS file that is shown. A data set would put the change over its size limit.
const maxLFS = 100_000

var lfsPointer = text.Pattern(`\Aversion https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize \d+\n\z`)

// lfsPointerAdded matches the patch of a pointer to new content.
var lfsPointerAdded = text.Pattern(`\n[+ ]version https://git-lfs\S+\n(?:[-+ ].*\n)*?\+oid sha256:`)

func hasByteOrderMark(content string) bool {
	return strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff")
}

// fromUTF16 decodes content that is well-formed UTF-16 after a byte order mark, and leaves any other as it is.
func fromUTF16(content string) (_ string, decoded bool) {
	if !hasByteOrderMark(content) {
		return content, false
	}
	plain, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().String(content)
	if err != nil || strings.ContainsRune(plain, utf8.RuneError) {
		return content, false
	}
	return plain, true
}

// legible turns the patch of a file that git does not store as text into one of
// its text. That is a UTF-16 file, which looks binary, or one kept in LFS.
func legible(ctx context.Context, repo *git.Repo, p *git.Patch) (*git.Patch, error) {
	// A new file's patch shows how it starts, which spares reading each new image again.
	start := string(p.Hunks[:min(len(p.Hunks), 1000)])
	_, first, _ := strings.Cut(start, "\n+")
	maybeWide := p.Binary() && (p.Old != "" || hasByteOrderMark(first))
	if p.Blob == "" || !maybeWide && !strings.Contains(start, "\n+oid sha256:") {
		return p, nil
	}
	now, how, err := blobText(ctx, repo, p.Blob)
	if err != nil || how == "" {
		return p, err
	}
	var was string
	if p.Old != "" {
		if was, _, err = blobText(ctx, repo, p.Old); err != nil {
			return p, err
		}
	}
	plain := &git.Patch{Commit: p.Commit, Path: p.Path, Old: p.Old, Blob: p.Blob, Header: append(bytes.Clone(p.Header), how+"\n"...)}
	unified := diff.Diff("old", []byte(was), "new", []byte(now))
	plain.Hunks = unified[bytes.Index(unified, []byte("\n@@"))+1:]
	return plain, nil
}

// blobText returns a blob's text and, if that was decoded or read from LFS, a line that says so.
// Both are "" for a blob that is too large, or binary.
func blobText(ctx context.Context, repo *git.Repo, blob git.OID) (content, how string, err error) {
	sizes, err := repo.Sizes(ctx, []git.OID{blob})
	if size, present := sizes[blob]; err != nil || !present || size > maxFile {
		return "", "", err
	}
	if content, err = repo.Content(ctx, "blob", string(blob)); err != nil {
		return "", "", err
	}
	if stored, found, err := fromLFS(repo, content); err != nil {
		return "", "", err
	} else if found {
		content, how = stored, "Kept in LFS, shown by its content"
	}
	if plain, decoded := fromUTF16(content); decoded {
		content, how = plain, "UTF-16 text, shown decoded"
	}
	if (&git.Patch{Hunks: []byte(content)}).Binary() {
		return "", "", nil
	}
	return content, how, nil
}

// fromLFS reads the file that an LFS pointer stands for, if it is small and present.
func fromLFS(repo *git.Repo, pointer string) (content string, found bool, err error) {
	match := lfsPointer().FindStringSubmatch(pointer)
	if match == nil {
		return "", false, nil
	}
	path := filepath.Join(string(repo.CommonDir), "lfs", "objects", match[1][:2], match[1][2:4], match[1])
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() > maxLFS {
		return "", false, nil
	}
	data, err := scan.ReadFile(path, maxLFS)
	return string(data), err == nil, err
}
