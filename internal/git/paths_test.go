package git_test

import (
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/text"
)

// Where the file system ignores case, git and the user spell one directory in two ways. A link does the same here.
func TestPrefixComparesDirectoriesAndNotNames(t *testing.T) {
	r := gittest.New(t)
	r.Sh("mkdir -p app/web; ln -s repo ../Other")
	repo := &git.Repo{Top: text.Raw(r.Path("../Other"))}
	for dir, want := range map[string]string{".": "", "app/web": "app/web/"} {
		if got, err := repo.Prefix(r.Path(dir)); got != want || err != nil {
			t.Errorf("the prefix of %s is %q (%v), want %q", dir, got, err, want)
		}
	}
	if got, err := repo.Prefix(r.Path("..")); err == nil {
		t.Errorf("a directory outside the working tree has the prefix %q", got)
	}
}

func TestPathsFromAPrefix(t *testing.T) {
	for _, c := range []struct{ prefix, fromTop, fromPrefix string }{
		{"", "a/b", "a/b"},
		{"app/", "app/x", "x"},
		{"app/", "apple", "../apple"},
		{"app/web/", "app/nested/", "../nested/"},
		{"app/web/", "lib/x", "../../lib/x"},
	} {
		if got := git.FromPrefix(c.prefix, c.fromTop); got != c.fromPrefix {
			t.Errorf("FromPrefix(%q, %q) = %q", c.prefix, c.fromTop, got)
		}
		if got := git.FromTop(c.prefix, c.fromPrefix); got != c.fromTop {
			t.Errorf("FromTop(%q, %q) = %q", c.prefix, c.fromPrefix, got)
		}
	}
}
