package text

import "testing"

func TestGlobsMatchAsInGitignore(t *testing.T) {
	for _, c := range []struct {
		list, path string
		want       bool
	}{
		{"*.sql", "db/a/1.sql", true}, {"db", "db/1.sql", true}, {"db/", "app/db/1.sql", true}, {"/db", "app/db/1.sql", false},
		{"db/*.sql", "db/a/1.sql", false}, {"db/**", "db/a/1.sql", true}, {"./db/a", "db/a/1.sql", true}, {"db", "dbs/1.sql", false},
		{"a, *.{go,mod}\r\n", "go.mod", true}, {".github/workflows/", ".github/workflows/ci.yaml", true}, {"", "a", false},
	} {
		if globs, err := ParseGlobs(c.list); err != nil || globs.Match(c.path) != c.want {
			t.Errorf("%q on %s: %v, want %v", c.list, c.path, err, c.want)
		}
	}
	for _, list := range []string{"[a", "!db", "../db", "{a,b"} {
		if _, err := ParseGlobs(list); err == nil {
			t.Errorf("%q was taken", list)
		}
	}
}
