package trial

import (
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// maxMade bounds the files that are listed one by one.
const maxMade = 1000

// Made lists the ignored files that are new since before, and are neither caches nor build output. caches names more cache directories.
func Made(before, now *scan.State, caches []string) (made scan.Ignored) {
	for waiting := slices.Clone(now.Ignored); len(waiting) > 0; waiting = waiting[1:] {
		name := waiting[0]
		base, isDir := path.Base(string(name)), strings.HasSuffix(string(name), "/")
		_, wasUntracked := before.Find(name)
		// A rule for build/ often hides source of that name.
		built := isOutput(name) && base != "build" || slices.ContainsFunc(strings.Split(string(name), "/"), scan.IsCache)
		if before.Rules.Ignored.Covers(name) || wasUntracked || built || (salvage.Scrub{Caches: caches}).InCache(now.Repo, name) {
			continue
		}
		if !isDir {
			made = append(made, name)
			continue
		}
		room := maxMade - len(made) - len(waiting)
		entries, listed := scan.List(now.Repo.Path(name), max(room, 0)+1)
		if listed && len(entries) <= room {
			for _, entry := range entries {
				waiting = append(waiting, nameOf(name, entry))
			}
		} else if !before.Rules.Ignored.Touches(name) {
			made = append(made, name)
		}
	}
	return scan.NewIgnored([]text.Raw(made))
}
