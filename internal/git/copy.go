package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Variant is a commit with some paths changed.
type Variant struct {
	Commit OID    `json:"commit"`
	Edits  []Edit `json:"edits,omitempty"`
	// Contents has the text of those edits that have a mode and no object yet.
	Contents map[text.Raw]text.Raw `json:"contents,omitempty"`
}

// CopyVariant makes dir a repository of its own, with the variant checked out through r's filters. It writes nothing to r.
func (r *Repo) CopyVariant(ctx context.Context, v Variant, dir string) (*Repo, error) {
	shallow, err := r.Shallow()
	if err != nil {
		return nil, err
	}
	copied, err := Borrower(ctx, dir, r.Objects(), r.SHA256, shallow)
	if err != nil {
		return nil, err
	}
	commit, err := copied.commitVariant(ctx, v)
	if err != nil {
		return nil, err
	}
	// A build may name its version after a tag.
	tags, err := r.TagsUpTo(ctx, v.Commit)
	if err != nil {
		return nil, err
	}
	if err := copied.SetRefs(ctx, append(tags, Tip{Ref: "HEAD", OID: commit})); err != nil {
		return nil, err
	}
	writer := *r
	writer.Top, writer.Alternate = copied.Top, text.Raw(copied.Objects())
	fill := checkout("read-tree", "--reset", "-u", "--no-recurse-submodules", string(commit))
	fill.syncsFiles = false // The copy is thrown away.
	return copied, writer.run(ctx, fill.withEnv("GIT_INDEX_FILE="+copied.private("index")).withConfig("index.sparse=false"))
}

func (r *Repo) commitVariant(ctx context.Context, v Variant) (OID, error) {
	if len(v.Edits) == 0 {
		return v.Commit, nil
	}
	return r.Import(ctx, func(im *Importer) (_ Parent, err error) {
		edits := make([]Edit, len(v.Edits))
		for i, edit := range v.Edits {
			if content, given := v.Contents[edit.Path]; given {
				if edit.Object.OID, err = im.Blob(strings.NewReader(string(content)), int64(len(content))); err != nil {
					return "", err
				}
			}
			edits[i] = edit
		}
		return im.Commit("belay: the tests as they were\n", Parent(v.Commit), edits), nil
	})
}

// Exclude has git ignore just these paths, besides what the repository's own files say.
func (r *Repo) Exclude(paths []text.Raw) error {
	var lines strings.Builder
	for _, path := range paths {
		lines.WriteString(IgnoreLine(strings.TrimSuffix(string(path), "/")) + "\n")
	}
	if err := os.MkdirAll(filepath.Dir(r.ExcludeFile()), 0o777); err != nil {
		return err
	}
	return os.WriteFile(r.ExcludeFile(), []byte(lines.String()), 0o666)
}
