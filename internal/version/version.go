// Package version says which build of belay is running.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in a release build.
var release string

// Build describes a binary.
type Build struct {
	// Version is a release's tag, Go's pseudo-version of any other commit, or "(devel)" if the build recorded neither.
	Version string `json:"version"`
	// Commit is "" unless the binary was built in a checkout, and Modified says that this had uncommitted changes.
	Commit   string `json:"commit"`
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Current describes the running binary.
func Current() Build {
	build := Build{Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	build.Version = cmp.Or(release, info.Main.Version, "(devel)")
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			build.Commit = setting.Value
		case "vcs.modified":
			build.Modified = setting.Value == "true"
		}
	}
	return build
}
