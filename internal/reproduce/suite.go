package reproduce

import (
	"context"
	"strings"

	"github.com/belay-run/belay/internal/testcmd"
	"github.com/belay-run/belay/internal/text"
)

var testFile = text.Pattern(`(^|/)(tests?|__tests__|specs?|testdata)/|_(test|spec)\.\w+$|\.(test|spec)\.\w+$|` +
	`(^|/)(test[_.-][^/]*|conftest\.py)$`)

func isTest(path string) bool { return testFile().MatchString(path) }

// testCommand is the check command, or else the one that the original's files call for, or "".
func (r *reproduction) testCommand(ctx context.Context) (string, error) {
	if r.Settings.Check != "" {
		return r.Settings.Check, nil
	}
	project := testcmd.Project{Read: func(name string) (string, error) {
		content, _, err := r.scratch.Show(ctx, r.original.flat, r.prefix+name, testcmd.MaxFile)
		return content, err
	}}
	for path := range r.original.files {
		if name, inside := strings.CutPrefix(string(path), r.prefix); inside {
			project.Names = append(project.Names, name)
		}
	}
	return project.Find()
}
