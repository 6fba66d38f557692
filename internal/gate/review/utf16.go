package review

import (
	"bytes"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/encoding/unicode"

	"github.com/belay-run/belay/internal/git"
)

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

// legible turns the patch of a UTF-16 file, which looks binary, into one of its text.
func legible(ctx context.Context, repo *git.Repo, p *git.Patch) (*git.Patch, error) {
	// A new file's patch shows how it starts, which spares reading each new image again.
	_, start, _ := strings.Cut(string(p.Hunks[:min(len(p.Hunks), 100)]), "\n+")
	if p.Blob == "" || !p.Binary() || p.Old == "" && !hasByteOrderMark(start) {
		return p, nil
	}
	now, decoded, err := blobText(ctx, repo, p.Blob)
	if err != nil || !decoded {
		return p, err
	}
	var was string
	if p.Old != "" {
		if was, _, err = blobText(ctx, repo, p.Old); err != nil {
			return p, err
		}
	}
	plain := &git.Patch{Commit: p.Commit, Path: p.Path, Old: p.Old, Blob: p.Blob, Header: append(bytes.Clone(p.Header), "UTF-16 text, shown decoded\n"...)}
	unified := diff.Diff("old", []byte(was), "new", []byte(now))
	if plain.Hunks = unified[bytes.Index(unified, []byte("\n@@"))+1:]; plain.Binary() {
		return p, nil
	}
	return plain, nil
}

// blobText is a blob's text, or "" for one that is too large or is neither UTF-16 nor UTF-8.
func blobText(ctx context.Context, repo *git.Repo, blob git.OID) (content string, decoded bool, err error) {
	sizes, err := repo.Sizes(ctx, []git.OID{blob})
	if size, present := sizes[blob]; err != nil || !present || size > maxFile {
		return "", false, err
	}
	content, err = repo.Content(ctx, "blob", string(blob))
	if content, decoded = fromUTF16(content); !decoded && (!utf8.ValidString(content) || strings.Contains(content, "\x00")) {
		content = ""
	}
	return content, decoded, err
}
