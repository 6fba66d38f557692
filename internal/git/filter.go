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

// Filtered converts edits, whose blobs are in from and hold raw file content, to what git add would store on top of base.
// It uses the attributes of the resulting tree, not of the checkout, but a file keeps an encrypting filter
// that only base gives it. Any filter that fails is an error, even one that is not required.
func (r *Repo) Filtered(ctx context.Context, from *Repo, base OID, edits []Edit) ([]Edit, error) {
	filtered, err := r.added(ctx, from, base, edits)
	changesAttributes := func(edit Edit) bool { return filepath.Base(string(edit.Path)) == ".gitattributes" }
	if err != nil || !slices.ContainsFunc(edits, changesAttributes) {
		return filtered, err
	}
	var paths []text.Raw
	for i, edit := range edits {
		if edit.Object.isFile() && !changesAttributes(edit) && filtered[i].Object == edit.Object {
			paths = append(paths, edit.Path)
		}
	}
	config, err := r.Config(ctx)
	if err != nil {
		return nil, err
	}
	exposed, err := r.Concealed(ctx, config.Subsections("filter"), paths, base)
	if err != nil {
		return nil, err
	}
	again := slices.DeleteFunc(slices.Clone(edits), func(edit Edit) bool { return !slices.Contains(exposed, edit.Path) })
	concealed, err := r.added(ctx, from, base, again)
	for _, edit := range concealed {
		filtered[slices.IndexFunc(filtered, func(other Edit) bool { return other.Path == edit.Path })] = edit
	}
	return filtered, err
}

// added returns edits as git add would store them on top of base.
func (r *Repo) added(ctx context.Context, from *Repo, base OID, edits []Edit) (filtered []Edit, err error) {
	config, err := r.Config(ctx)
	if err != nil {
		return nil, err
	}
	var stored map[text.Raw]Object
	err = withTempDir(func(dir string) error {
		tree := filepath.Join(dir, "tree")
		files, err := from.writeFiles(ctx, tree, edits)
		if err != nil || len(files) == 0 {
			return err
		}
		stored, err = r.addFrom(ctx, tree, config, base, edits, files)
		return err
	})
	if err != nil {
		return nil, err
	}
	filtered = slices.Clone(edits)
	for i, edit := range filtered {
		if !edit.Object.isFile() {
			continue
		}
		if stored[edit.Path].OID == "" {
			return nil, fmt.Errorf("git does not store a file named %s", text.Path(string(edit.Path)))
		}
		filtered[i].Object.OID = stored[edit.Path].OID
	}
	return filtered, nil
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
			paths = append(paths, edit.Path)
			blobs = append(blobs, edit.Object.OID)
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
		c = c.withEnv("GIT_INDEX_FILE="+tree+".index", settings.Env())
		var err error
		if written, err = scratch.line(ctx, c); err != nil {
			return nil, err
		}
	}
	return r.Tree(ctx, OID(written))
}

// Concealed lists the paths that go through one of the named filters, such as git-crypt's, according to the
// attributes in any of the commits. The Git LFS filter does not count, since it hides no content.
func (r *Repo) Concealed(ctx context.Context, filters []string, paths []text.Raw, commits ...OID) (concealed []text.Raw, err error) {
	filters = slices.DeleteFunc(slices.Clone(filters), func(name string) bool { return name == "lfs" })
	if len(filters) == 0 || len(paths) == 0 {
		return nil, nil
	}
	for _, commit := range commits {
		out, err := r.filterAttributes(ctx, commit, paths)
		if err != nil {
			return nil, err
		}
		for record := range slices.Chunk(records(out, "\x00"), 3) {
			if len(record) == 3 && slices.Contains(filters, record[2]) {
				concealed = append(concealed, text.Raw(record[0]))
			}
		}
	}
	slices.Sort(concealed)
	return slices.Compact(concealed), nil
}

// filterAttributes returns the output of git check-attr for the filter attribute of paths in commit.
func (r *Repo) filterAttributes(ctx context.Context, commit OID, paths []text.Raw) (out string, err error) {
	err = withTempDir(func(dir string) error {
		index := "GIT_INDEX_FILE=" + filepath.Join(dir, "index")
		if err := r.run(ctx, command("read-tree", r.orEmptyTree(commit)).withEnv(index)); err != nil {
			return err
		}
		out, err = r.output(ctx, command("check-attr", "--cached", "-z", "--stdin", "filter").withEnv(index).input(joined(paths, "\x00")))
		return err
	})
	return out, err
}
