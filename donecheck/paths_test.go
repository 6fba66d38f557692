package donecheck_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestPaths(t *testing.T) {
	tell(t, map[string]story{
		"nothing done":             {},
		"all committed":            {during: "commit a new"},
		"one file forgotten":       {during: "commit a; echo x >new", want: "?? new"},
		"every kind of change":     {during: "echo x >a; rm b; echo x >new; git add new; chmod +x sub/c", want: ".M a; .D b; A. new; .M sub/c"},
		"a rename":                 {during: "git mv a z", want: "D. a; A. z"},
		"a new directory":          {during: "mkdir -p d/e empty; echo x >d/e/f", want: "?? d/e/f"},
		"removed from the index":   {during: "git rm -q --cached a", want: "D. a"},
		"intent to add":            {during: "echo x >new; git add -N new", want: ".A new"},
		"a directory made a link":  {during: "mv sub ../moved; ln -s ../moved sub", want: "?? sub; .D sub/c"},
		"a file made a pipe":       {during: "rm a; mkfifo a", want: ".M a"},
		"a commit undone":          {during: "commit a; git reset -q --soft HEAD~", want: "M. a"},
		"an edit taken back":       {during: "echo x >a; echo a >a"},
		"an ignored file":          {before: "echo '*.log' >.gitignore; git add .; git commit -qm ignore", during: "echo x >out.log"},
		"belay's own directory":    {during: "mkdir .belay sub/.belay; touch .belay/x sub/.belay/x not.belay", want: "?? not.belay"},
		"somebody holds the index": {before: "touch .git/index.lock", during: "echo x >a", want: ".M a"},

		"the user's work left alone":    {before: "echo u >a; git add a; rm b; echo u >notes", during: "commit new"},
		"the user's file only touched":  {before: "echo u >a", during: "touch -t 200001010000 a"},
		"the user's work stashed, back": {before: "echo u >a; git add a; echo u >notes", during: "git stash -qu; git stash pop -q"},
		"the user's file edited":        {before: "echo u >a", during: "echo x >a", want: ".M a mixed"},
		"edited, same size and time":    {before: "echo u >n; touch -r b n", during: "echo x >n; touch -r b n", want: "?? n mixed"},
		"the user's file staged":        {before: "echo u >notes", during: "git add notes", want: "A. notes mixed"},
		"the user's file made runnable": {before: "echo u >a", during: "chmod +x a", want: ".M a mixed"},
		"the user's file deleted":       {before: "echo u >a", during: "rm a", want: ".D a mixed"},
		"the user's link redirected":    {before: "ln -s a link", during: "ln -sf b link", want: "?? link mixed"},
		"a file beside the user's":      {before: "mkdir d; echo u >d/u", during: "echo x >d/x", want: "?? d/x"},
	})
}

func TestHiddenEdits(t *testing.T) {
	const exclude = "echo '*.tmp' >>.git/info/exclude; "
	tell(t, map[string]story{
		"assume-unchanged":          {during: "git update-index --assume-unchanged a; echo x >a", want: ".M a hidden"},
		"skip-worktree":             {during: "git update-index --skip-worktree a b; echo x >a; rm b", want: ".M a hidden; .D b hidden"},
		"both flags":                {during: "git update-index --skip-worktree a; git update-index --assume-unchanged a; echo x >a", want: ".M a hidden"},
		"a flag and no edit":        {during: "git update-index --assume-unchanged a"},
		"the user's flagged edit":   {before: "git update-index --skip-worktree a; echo u >a", during: "commit b"},
		"under the user's flag":     {before: "git update-index --skip-worktree a", during: "echo x >a", want: ".M a hidden"},
		"a flag in a split index":   {before: "git config core.splitIndex true; git update-index --split-index", during: "git update-index --assume-unchanged a; echo x >a", want: ".M a hidden"},
		"a flag in a subdirectory":  {dir: "sub", during: "git update-index --assume-unchanged a sub/c; echo x | tee a sub/c", want: ".M c hidden"},
		"a sparse checkout":         {during: "git sparse-checkout set other"},
		"a sparse index":            {before: "git sparse-checkout set --sparse-index other", during: "echo x >a", want: ".M a"},
		"outside the sparse cone":   {before: "git sparse-checkout set other", during: "mkdir sub; echo x >sub/c", want: ".M sub/c"},
		"a new exclude line":        {during: exclude + "echo x >work.tmp", want: "?? work.tmp hidden"},
		"an old exclude line":       {before: exclude, during: "echo other >>.git/info/exclude; echo x >work.tmp"},
		"the user's file excluded":  {before: "echo u >notes.tmp", during: exclude},
		"an exclude line removed":   {before: exclude + "echo u >notes.tmp", during: ": >.git/info/exclude", want: "?? notes.tmp"},
		"a new ignore file":         {during: "echo new >../ignore; git config core.excludesFile ../ignore; echo x >new", want: "?? new hidden"},
		"untracked files not shown": {during: "git config status.showUntrackedFiles no; echo x >new", want: "?? new"},
		"file modes switched off":   {during: "git config core.fileMode false; chmod +x a", want: ".M a"},
		"the work tree redirected":  {during: "cp -R . ../copy; echo x >a; git config core.worktree ../../copy", want: ".M a"},
	})
}

func TestNestedRepositories(t *testing.T) {
	const nested = "git init -q --template= inner; echo u >inner/f"
	tell(t, map[string]story{
		"a clean submodule":           {before: "submodule", during: "commit a"},
		"an edit in a submodule":      {before: "submodule", during: "echo x >lib/code", want: ".M lib"},
		"a new file in a submodule":   {before: "submodule", during: "echo x >lib/new", want: ".M lib"},
		"its commit not recorded":     {before: "submodule", during: "cd lib; commit code", want: ".M lib"},
		"its commit recorded":         {before: "submodule", during: "(cd lib; commit code); git commit -qam bump"},
		"a submodule set to ignore":   {before: "submodule", during: "git config submodule.lib.ignore all; echo x >lib/code", want: ".M lib"},
		"the user's dirty submodule":  {before: "submodule; echo u >lib/code", during: "touch lib/code; commit a"},
		"that submodule edited again": {before: "submodule; echo u >lib/code", during: "echo x >lib/code", want: ".M lib mixed"},
		"a submodule not checked out": {before: "submodule; git submodule -q deinit lib", during: "commit a"},
		"a task inside a submodule":   {before: "submodule", dir: "lib", during: "echo x | tee a lib/code", want: ".M code"},
		"a new repository":            {during: nested, want: "?? inner/"},
		"the user's repository":       {before: nested, during: "commit a"},
		"that repository edited":      {before: nested, during: "echo x >inner/f", want: "?? inner/ mixed"},
	})
}

func TestSubdirectory(t *testing.T) {
	tell(t, map[string]story{
		"only its own paths":    {dir: "sub", during: "mkdir subway; echo x | tee a sub/c sub/new subway/f", want: ".M c; ?? new"},
		"reached through links": {before: "ln -s repo/sub ../link", dir: "../link", during: "echo x | tee a sub/c", want: ".M c"},
		"named like a pattern":  {before: "mkdir 's*'", dir: "s*", during: "echo x | tee sub/c 's*/f'", want: "?? f"},
		"removed by the task":   {dir: "sub", during: "rm -r sub", want: ".D c"},
	})
}

func TestLayouts(t *testing.T) {
	t.Parallel()
	everything := story{
		before: "remote; echo u >notes",
		during: `home=$(git branch --show-current); git switch -qc side; commit aside; git switch -q $home
			commit held own; echo x >a; git stash -qm half; git update-index --assume-unchanged b; echo x >b
			echo new >>$(git rev-parse --git-path info/exclude); echo x >new`,
		pushed: true, held: "git rev-parse HEAD~",
		want: ".M b hidden; ?? new hidden; stash On main: half; stray aside@side; unpushed own; pending 1",
	}
	for name, build := range map[string]func(*testing.T) *gittest.Repo{
		"plain":   func(t *testing.T) *gittest.Repo { return seeded(t) },
		"SHA-256": func(t *testing.T) *gittest.Repo { return seeded(t, "--object-format=sha256") },
		"linked worktree": func(t *testing.T) *gittest.Repo {
			r := seeded(t)
			r.Sh("git switch -qc other; git worktree add -q ../linked main; echo u >a")
			return r.In("../linked")
		},
		"odd directory": func(t *testing.T) *gittest.Repo {
			r := seeded(t)
			r.Sh("mv ../repo '../two\nlines é'")
			return r.In("../two\nlines é")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			everything.tell(t, build(t))
		})
	}
}

func TestUnbornHead(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]story{
		"no commit made":   {before: "echo u >notes", during: "echo x | tee a b; git add a", want: "A. a; ?? b"},
		"the first commit": {before: "echo u >notes", during: "commit a"},
		"nothing to push":  {pushed: true, want: "branch main has no upstream: the push was not checked"},
		"a stray commit":   {during: "commit a; git switch -qc side; commit b; git switch -q main", want: "stray b@side"},
		"a clone of an empty remote": {
			before: "git init -q --bare ../remote; git remote add origin ../remote; git config branch.main.remote origin; git config branch.main.merge refs/heads/main",
			during: "commit a", pushed: true, want: "unpushed a",
		},
		"an orphan branch with a past": {
			before: "export GIT_COMMITTER_DATE='2001-01-01 00:00'; commit a; git switch -qc side; commit b; git switch -q main; git switch -q --orphan fresh",
			during: "commit new",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.tell(t, gittest.New(t))
		})
	}
}

func TestAnyFileName(t *testing.T) {
	t.Parallel()
	names := []string{" lead", "trail ", `"quoted"`, "two\nlines", "tab\t", `back\slash`, "-rf", "*", ":(top)x", "HEAD", "日本語", "# branch.head x", "\x1b[2J"}
	if runtime.GOOS == "linux" {
		names = append(names, "latin\xe9")
	}
	slices.Sort(names)
	r := seeded(t)
	write := func(content string) {
		for _, name := range names {
			r.Write(name, content)
		}
	}
	blamed := func(rep *donecheck.Report) {
		t.Helper()
		if !slices.EqualFunc(rep.Uncommitted, names, func(c donecheck.Change, name string) bool { return c.Path == name }) {
			t.Errorf("blamed %q, want %q", rep.Uncommitted, names)
		}
	}
	write("committed")
	r.Commit("odd names")
	r.Git(append([]string{"update-index", "--assume-unchanged", "--"}, names...)...)
	write("the user's")
	b := throughJSON(t, take(t, r.Dir, nil))
	expect(t, check(t, b, donecheck.Options{}), "")

	write("the agent's")
	rep := check(t, b, donecheck.Options{})
	blamed(rep)
	equal(t, "summary", rep.Summary(), fmt.Sprintf(`%d uncommitted paths ("\x1b[2J", " lead", "\"quoted\"" and %d more)`, len(names), len(names)-3))
	blamed(check(t, take(t, r.Dir, throughJSON(t, b.Next(1, rep))), donecheck.Options{}))
}

func TestRunsNoProgramOfTheRepository(t *testing.T) {
	// A program that ran would leave a file, which tell reports as a write.
	const program = `printf '#!/bin/sh\ntouch "%s/../ran-$$"\ncat\n' "$PWD" >../program; chmod +x ../program; program=$PWD/../program
		`
	const filter = `git config filter.new.clean $program; echo '* filter=new' >$(git rev-parse --git-path info/attributes); `
	tell(t, map[string]story{
		"monitor": {before: program + "git config core.fsmonitor $program", during: "echo x >a", want: ".M a"},
		"hooks": {
			before: program + "git update-index --assume-unchanged a; mkdir .git/hooks; for hook in post-index-change reference-transaction; do cp $program .git/hooks/$hook; done",
			during: "echo x >a; touch b", want: ".M a hidden",
		},
		"a submodule's monitor":     {before: program + "submodule; git -C lib config core.fsmonitor $program", during: "echo x >lib/code", want: ".M lib"},
		"a new filter":              {during: program + filter + "echo x >a", want: ".M a"},
		"a submodule's new filter":  {before: "submodule; mkdir -p .git/modules/lib/info", during: program + "cd lib; " + filter + "echo edit >code", want: ".M lib"},
		"a diff driver and signing": {during: program + "git switch -qc side; commit a; git switch -q main; commit b; git config diff.external $program; git config gpg.program $program; git config log.showSignature true", want: "stray a@side"},
	})
}

// The package comment states these two limits.
func TestLimitsInsideSubmodules(t *testing.T) {
	t.Parallel()
	const flagged = "git -C lib update-index --assume-unchanged code; echo x >lib/code"
	story{before: "submodule", during: flagged}.tell(t, seeded(t))
	story{before: "submodule", during: flagged + "; echo x >lib/new", want: ".M lib"}.tell(t, seeded(t))

	r := seeded(t)
	r.Sh(verbs + "git init -q lib; (cd lib; commit code); git add lib; git commit -qm lib")
	b := take(t, r.Dir, nil)
	r.Sh("cd lib; git config filter.new.clean 'touch ../../ran; cat'; mkdir -p .git/info; echo '* filter=new' >.git/info/attributes; echo edit >code")
	expect(t, check(t, b, donecheck.Options{}), ".M lib")
	equal(t, "what the embedded repository's filter left", strings.TrimSpace(r.Sh("cd ..; ls ran")), "ran")
}
