package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Filtered returns edits, whose blobs hold files byte for byte, as git add would
// store them on top of the commit base. The attributes are those of the result,
// whatever is checked out. A filter that fails is an error, also one that is not required.
func (r *Repo) Filtered(ctx context.Context, base OID, edits []Edit) (filtered []Edit, err error) {
	config, err := r.Config(ctx)
	if err != nil {
		return nil, err
	}
	var stored map[text.Raw]Object
	err = withTempDir(func(dir string) error {
		tree := filepath.Join(dir, "tree")
		files, err := r.writeFiles(ctx, tree, edits)
		if err != nil || len(files) == 0 {
			return err
		}
		stored, err = r.addFrom(ctx, tree, config, base, edits, files)
		return err
	})
	filtered = slices.Clone(edits)
	for i, edit := range filtered {
		if edit.Object.isFile() {
			filtered[i].Object.OID = stored[edit.Path].OID
		}
		if err == nil && edit.Object.isFile() && stored[edit.Path].OID == "" {
			err = fmt.Errorf("git does not store a file named %s", text.Path(string(edit.Path)))
		}
	}
	return filtered, err
}

func (o Object) isFile() bool { return o.Mode == ModeFile || o.Mode == ModeExecutable }

// writeFiles makes the directory tree, puts the regular files among edits there, and lists them.
func (r *Repo) writeFiles(ctx context.Context, tree string, edits []Edit) (paths []text.Raw, err error) {
	if err := os.Mkdir(tree, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(tree)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	var blobs []OID
	for _, edit := range edits {
		if edit.Object.isFile() {
			paths, blobs = append(paths, edit.Path), append(blobs, edit.Object.OID)
		}
	}
	return paths, r.EachObject(ctx, blobs, func(i int, _ int64, content io.Reader) error {
		if err := root.MkdirAll(filepath.Dir(string(paths[i])), 0o700); err != nil {
			return err
		}
		file, err := root.Create(string(paths[i]))
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
}

// addFrom adds files from the directory tree to a private index of base, and returns that index's content.
func (r *Repo) addFrom(ctx context.Context, tree string, config Config, base OID, edits []Edit, files []text.Raw) (map[text.Raw]Object, error) {
	settings := Config{{"core.sparseCheckout", "false"}, {"core.safecrlf", "false"}}
	for _, name := range config.Subsections("filter") {
		for _, key := range []string{"filter." + name + ".clean", "filter." + name + ".process"} {
			if line := config.Get(key); line != "" {
				// A filter's command may name a script relative to the real working tree.
				top := text.ShellWord(string(r.Top))
				if strings.HasSuffix(key, ".clean") {
					top = strings.ReplaceAll(top, "%", "%%")
				}
				settings = append(settings, Setting{key, "cd " + top + " || exit; " + line}, Setting{"filter." + name + ".required", "true"})
			}
		}
	}
	var removed []text.Raw
	for _, edit := range edits {
		if !edit.Object.isFile() {
			removed = append(removed, edit.Path)
		}
	}
	scratch := *r
	scratch.Top = text.Raw(tree)
	var written string
	for _, c := range []call{
		command("read-tree", r.orEmptyTree(base)),
		command("update-index", "--force-remove", "-z", "--stdin").input(joined(removed, "\x00")),
		command("update-index", "--add", "--replace", "-z", "--stdin").input(joined(files, "\x00")),
		command("write-tree", "--missing-ok"),
	} {
		c.env, c.config = []string{"GIT_INDEX_FILE=" + tree + ".index", settings.Env()}, durable
		var err error
		if written, err = scratch.line(ctx, c); err != nil {
			return nil, err
		}
	}
	return r.Tree(ctx, OID(written))
}

// Concealed lists those of paths that a filter other than Git LFS's changes on their way into a commit, as encryption does.
func (r *Repo) Concealed(ctx context.Context, paths []text.Raw) (concealed []text.Raw, err error) {
	config, err := r.Config(ctx)
	filters := slices.DeleteFunc(config.Subsections("filter"), func(name string) bool { return name == "lfs" })
	if err != nil || len(filters) == 0 || len(paths) == 0 {
		return nil, err
	}
	out, err := r.output(ctx, command("check-attr", "-z", "--stdin", "filter").input(joined(paths, "\x00")))
	for record := range slices.Chunk(records(out, "\x00"), 3) {
		if len(record) == 3 && slices.Contains(filters, record[2]) {
			concealed = append(concealed, text.Raw(record[0]))
		}
	}
	return concealed, err
}
