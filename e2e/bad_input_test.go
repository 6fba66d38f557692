package e2e

import (
	"database/sql"
	"errors"
	"testing"

	_ "modernc.org/sqlite"
)

// fingerprint covers the tree, the refs, the store and the settings, and
// whether the agent was called.
const fingerprint = `git for-each-ref; [ ! -e .git/belay/vault ] || git vault for-each-ref; git status --porcelain; ls "$WORK"; cksum .git/info/exclude .belay/state.db .belay/config.yaml`

// refuses requires one line that matches pattern, exit status 2, and no change.
func (s scene) refuses(script, pattern string) {
	s.Helper()
	before := s.sh(fingerprint)
	stdout, stderr := s.start(script).exits(2)
	s.matches(stderr, `\Abelay: .*`+pattern+`.*\n\z`)
	s.matches(stdout, `\A\z`)
	s.prints(fingerprint, before)
}

const leavesATrace = `touch "$WORK/called"`

func TestBadArgumentsChangeNothing(t *testing.T) {
	s := newScene(t, leavesATrace)
	s.sh(`belay task add Two --depends-on 1; belay task add Three --depends-on 2; printf 'caf\351' >"$WORK/latin1"`)
	for script, pattern := range map[string]string{
		"belay frobnicate":                            `frobnicate.*--help`,
		"belay task frobnicate":                       `frobnicate.*--help`,
		"belay config set colour red":                 `unknown key "colour".*belay config show`,
		"belay config set provider skynet":            `skynet.*claudecode`,
		"belay config set salvage.checkpoint_every 5": `salvage.checkpoint_every`,
		"belay require-committed maybe":               `maybe.*pushed`,
		"belay require-check true --timeout soon":     `soon`,
		"belay run --require-committed=maybe":         `maybe.*pushed`,
		"belay run --require-committed pushed":        `--require-committed=pushed`,
		"belay run --max-failures 0":                  `--max-failures`,
		"belay run --task-timeout -1s":                `negative`,
		"belay task add ' '":                          `title`,
		"belay task add Four --depends-on 1,9":        `task 9`,
		"belay task add Four --depends-on 4":          `cycle \(4 → 4\)`,
		"belay task add Four --depends-on one":        `"one" is not a task id`,
		"belay task add Four --desc-file missing":     `missing: no such file`,
		"belay task add Four --desc-file ../latin1":   `save it as UTF-8`,
		"belay task edit 1 --depends-on 3":            `1.*3.*2.*1`,
		"belay task edit 1 --depends-on 1":            `1.*1`,
		"belay task show 9":                           `task 9.*belay task list`,
		"belay task show 99999999999999999999":        `not a task id`,
		"belay -C .. status":                          `belay init`,
		"belay -C missing status":                     `missing`,
	} {
		t.Run(script, func(t *testing.T) { scene{t, s.work, s.env}.refuses(script, pattern) })
	}
}

func TestBadStateChangesNothing(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ damage, pattern string }{
		"broken YAML":       {`printf 'salvage:\n  on_exit: [ask\n' >.belay/config.yaml`, `config.yaml:2: broken YAML`},
		"unknown key":       {`printf 'salvage:\n  on_exti: ask\n' >.belay/config.yaml`, `config.yaml:2: unknown key "salvage.on_exti"`},
		"wrong value":       {`echo 'salvage.on_exit: panic' >.belay/config.yaml`, `config.yaml:1: .*panic.*recover`},
		"missing claude":    {`belay config set provider claudecode`, `claude.*install`},
		"missing codex":     {`belay config set provider codex`, `codex.*install`},
		"broken command":    {`belay config set command 'echo "'`, `belay config set command`},
		"not a database":    {`seq 5000 >.belay/state.db`, `state.db is damaged.*belay init`},
		"empty database":    {`: >.belay/state.db`, `state.db is damaged.*belay init`},
		"cut database":      {`head -c 9000 .belay/state.db >cut; mv cut .belay/state.db`, `state.db is damaged.*belay init`},
		"overwritten pages": {`seq 9000 | dd of=.belay/state.db bs=4096 seek=4 conv=notrunc`, `state.db is damaged.*belay init`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, leavesATrace)
			s.sh(tt.damage)
			s.refuses("belay run --require-committed=pushed", tt.pattern)
			stdout, _ := s.start("belay doctor").exits(1)
			s.matches(stdout, `problem .*`+tt.pattern)
		})
	}
}

func TestNewerDatabaseIsLeftAlone(t *testing.T) {
	s := newScene(t, leavesATrace)
	db, err := sql.Open("sqlite", s.path("repo/.belay/state.db"))
	s.check(err)
	_, err = db.ExecContext(t.Context(), `PRAGMA user_version = 999`)
	s.check(errors.Join(err, db.Close()))
	for _, script := range []string{"belay run", "belay status", "belay task add Two", "belay init --command true"} {
		s.refuses(script, `newer belay.*upgrade belay`)
	}
}
