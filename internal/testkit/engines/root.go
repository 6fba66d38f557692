package engines

import (
	"archive/tar"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// entry is a file of this machine to copy, or else a symbolic link.
type entry struct{ source, link string }

// root is an image's files by their absolute path.
type root map[string]entry

// unused are git's large programs that no test runs in a container.
var unused = []string{"git-daemon", "git-http-backend", "git-http-fetch", "git-http-push", "git-imap-send", "git-shell", "scalar"}

// library matches a path in what ldd prints.
var library = regexp.MustCompile(`(/\S+) \(0x`)

func rootFiles(more []string) (root, error) {
	busybox, err := find("busybox", "busybox-static")
	if err != nil {
		return nil, err
	}
	applets, appletsErr := output(exec.Command(busybox, "--list"))
	helpers, helpersErr := output(exec.Command("git", "--exec-path"))
	if err := errors.Join(appletsErr, helpersErr); err != nil {
		return nil, err
	}
	files := root{"/usr/bin/env": {link: "/bin/busybox"}, "/usr/bin/git": {link: filepath.Join(helpers, "git")}}
	for applet := range strings.FieldsSeq(applets) {
		files["/bin/"+applet] = entry{link: "busybox"}
	}
	files["/bin/busybox"] = entry{source: busybox}
	// A git with a prefix of its own keeps the system's settings there.
	files[filepath.Join(helpers, "../../etc/gitconfig")] = entry{source: os.DevNull}
	templates := filepath.Join(helpers, "../../share/git-core/templates")
	err = files.addLibraries(busybox)
	for _, tree := range append([]string{helpers, templates}, more...) {
		err = errors.Join(err, filepath.WalkDir(tree, files.add))
	}
	return files, err
}

func (r root) add(path string, found fs.DirEntry, err error) error {
	if err != nil || found.IsDir() || slices.Contains(unused, found.Name()) {
		return err
	}
	// Only a link to a neighbour is sure to have its target in the image.
	if link, err := os.Readlink(path); err == nil && !strings.Contains(link, "/") {
		r[path] = entry{link: link}
		return nil
	}
	r[path] = entry{source: path}
	return r.addLibraries(path)
}

func (r root) addLibraries(path string) error {
	if !isDynamic(path) {
		return nil
	}
	listed, err := output(exec.Command("ldd", path))
	for _, match := range library.FindAllStringSubmatch(listed, -1) {
		r[match[1]] = entry{source: match[1]}
	}
	return err
}

func isDynamic(path string) bool {
	program, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer program.Close() //nolint:errcheck // Only read.
	return slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

// write leaves it to the engine to make the files' directories.
func (r root) write(to io.Writer) error {
	archive := tar.NewWriter(to)
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(r)) {
		if err := r[path].write(archive, path[1:]); err != nil {
			return fmt.Errorf("put %s in the image: %w", path, err)
		}
	}
	return archive.Close()
}

func (e entry) write(archive *tar.Writer, name string) (err error) {
	if e.link != "" {
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: e.link, Mode: 0o777})
	}
	file, err := os.Open(e.source)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm())}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
