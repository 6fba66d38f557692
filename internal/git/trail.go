package git

import (
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is more than any kernel follows in one path.
const maxLinks = 64

// Trail follows an absolute path, which need not exist. It returns where it
// ends, and what else decides that: each link on the way, and each missing name
// that a ".." takes back.
func Trail(path string) (turns []string, end string) {
	end = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		if name == ".." {
			if _, err := os.Lstat(end); err != nil {
				turns = append(turns, end)
			}
		}
		next := filepath.Join(end, name)
		target, err := os.Readlink(next)
		if err != nil || len(turns) > maxLinks {
			end = next
			continue
		}
		turns, rest = append(turns, next), append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			end = "/"
		}
	}
	return turns, end
}
