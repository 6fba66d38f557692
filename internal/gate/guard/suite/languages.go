package suite

import (
	"path"
	"regexp"

	"github.com/belay-run/belay/internal/text"
)

type pattern = func() *regexp.Regexp

// language is how tests are written in one. Its patterns are for a line without its indentation.
type language struct {
	// comment starts a line that is no code.
	comment pattern
	// test and group start a test or a set of them, and capture its name. With marker, a test counts only below a line that matches it.
	test, group, marker pattern
	// skip keeps a test or a group from running, and skipAll other tests too.
	skip, skipAll pattern
	// reaches is a line without indentation that can change how the tests in other files go.
	reaches pattern
	// assertion is a line by which a test can fail.
	assertion pattern
}

const quoted = `(?:"((?:\\.|[^"])+)"|'((?:\\.|[^'])+)'|\x60(.+?)\x60)`

var (
	nothing = text.Pattern(`$.^`)
	slashes = text.Pattern(`^//($|[^g]|g[^o]|go[^:])`)
	patches = text.Pattern(`^\w+(\.\w+|\[.*\])+ ?= |^setattr\(`)
	hash    = text.Pattern(`^#`)

	golang = &language{
		comment: slashes, group: nothing, reaches: text.Pattern(`^func (TestMain|init)\(`),
		test:      text.Pattern(`^func (?:\(.*?\) )?((?:Test|Fuzz|Example)(?:[^a-z(]\w*)?)\(|^\w+\.Run\("(.+?)", func`),
		skip:      text.Pattern(`\.Skip(f|Now)?\(|^//go:build`),
		skipAll:   text.Pattern(`\bos\.Exit\(0\)`),
		assertion: text.Pattern(`\.(Error|Fatal|Fail)\w*\(|\b(assert|require|check|expect|qt)\w*[.(]`),
	}
	python = &language{
		comment: hash, test: text.Pattern(`^(?:async )?def (test\w*)`), group: text.Pattern(`^class (Test\w*|\w+\(.*TestCase)`),
		skip:      text.Pattern(`^@.*\b(skip\w*|xfail|expectedFailure)\b|\b(skip|xfail|skipTest|importorskip|SkipTest)\(|marks=.*(skip|xfail)|^__test__ ?=|^except AssertionError`),
		reaches:   patches,
		skipAll:   text.Pattern(`^pytestmark\b.*(skip|xfail)|allow_module_level|\b(os\._exit|sys\.exit)\(0\)`),
		assertion: text.Pattern(`assert|\braises\(|\bfail\(|^raise\b|sys\.exit\(1`),
	}
	javascript = &language{
		comment: slashes, reaches: patches,
		test:      text.Pattern(`^(?:await )?(?:t\.|Deno\.)?[xf]?(?:it|test|specify)(?:\.\w+(?:\(.*?\))?)*\(\s*` + quoted),
		group:     text.Pattern(`^[xf]?(?:describe|context|suite)(?:\.\w+(?:\(.*?\))?)*\(\s*` + quoted),
		skip:      text.Pattern(`\.(skip|skipIf|todo|failing|fails|fixme)\b|^x(it|test|describe|context)\(|\b(skip|todo|ignore):\s*(true|["'])`),
		skipAll:   text.Pattern(`\b(it|test|describe|context|suite)\.only\b|^f(it|describe)\(|\bprocess\.exit\(0\)|\bprocess\.exitCode = 0`),
		assertion: text.Pattern(`assert|expect|\.should\b|^throw\b|\bt\.\w+\(|process\.exit\(1`),
	}
	rust = &language{
		comment: slashes, group: nothing, test: text.Pattern(`\bfn (\w+)`), marker: text.Pattern(`^#\[(\w+::)?(rs)?test\b`),
		skip:      text.Pattern(`#!?\[(ignore|should_panic|cfg\((any\(\)|false|not\(test|all\(test|feature))`),
		skipAll:   text.Pattern(`process::exit\(0\)`),
		assertion: text.Pattern(`assert|panic!|\.unwrap\(|\.expect\(`),
	}
	java = &language{
		comment: slashes, group: nothing, test: text.Pattern(`\b(?:void|fun) ([\w\x60 ]+?) ?\(`), marker: text.Pattern(`^@(\w+\.)*\w*Test\b`),
		skip:      text.Pattern(`@(\w+\.)*(Disabled|Ignore|Enabled)\w*|\bassume(True|False|That)\(|enabled ?= ?false`),
		skipAll:   text.Pattern(`System\.exit\(0\)`),
		assertion: text.Pattern(`assert|verify\(|\bfail\(|^throw\b`),
	}
	ruby = &language{
		reaches: text.Pattern(`^(def|module) |^class [\w:]+$`),
		comment: hash, test: text.Pattern(`^def (test_\w+)|^[xf]?(?:it|specify|test|scenario)[ (]+` + quoted),
		group:     text.Pattern(`^(?:RSpec\.)?[xf]?(?:describe|context)[ (]+([^,]+?)(?:,.*| do| \{|\).*)$`),
		skip:      text.Pattern(`^(skip|pending|omit)\b|^(RSpec\.)?x(it|specify|describe|context)\b|, (skip:|pending:|:skip|:pending)`),
		skipAll:   text.Pattern(`^f(it|describe|context)\b|, (focus:|:focus)|\bexit!?[ (]+(0|true)`),
		assertion: text.Pattern(`assert|refute|expect|\.should|\.(must|wont)_|^(raise|flunk|abort)\b`),
	}
	shell = &language{
		comment: hash, group: nothing, test: text.Pattern(`^@test ` + quoted + `|^(?:function )?(test\w+)\s*\(\)`),
		skip: text.Pattern(`^(skip|startSkipping)\b|` + maskedStatus), skipAll: nothing, assertion: text.Pattern(`.`),
	}
	// other is a language whose tests have no names that belay knows.
	other = &language{
		comment: text.Pattern(`^(#( |$)|//)`), test: nothing, group: nothing, skipAll: nothing,
		skip: text.Pattern(`(?i)^\W*(skip|pending)\b|` + maskedStatus), assertion: text.Pattern(`.`),
	}
)

// maskedStatus is shell code that turns a failure into a success.
const maskedStatus = `\|\|\s*(true\b|:(\s|$|")|exit 0|echo\b[^;&]*$)|;\s*(true|exit 0)\W*$|^set \+e|^trap .*exit 0`

var (
	// disarms is a line of a script, a setting or a manifest that keeps tests from running or from failing.
	disarms = text.Pattern(maskedStatus + `|^@?exit 0|["']exit 0|^\.IGNORE|^@?-[\w.$/]|^(SHELL|MAKEFLAGS)\b.*(true|-\w*[in])|script-shell|` +
		`(^|[\s"'=])(--(deselect|ignore|exclude|skip|grep|invert|filter|co\b|collect-only|no-run|dry-run|tag|testNamePattern|test-\w+-pattern)|-k |-run[ =]|-skip[ =]|-m ["']?not\b|-x test)|` +
		`(?i:passWithNoTests|testPathIgnorePatterns|skipTests|test\.skip|testFailureIgnore|ignoreFailures|<exclude>|<skip>true|\bexclude\b|filter_run_excluding)|` +
		`collect_ignore|norecursedirs|pytest_(collection_modifyitems|ignore_collect|runtest_makereport|sessionfinish)|mark\.(skip|xfail)|` +
		`^runner ?=|^(test|harness|autotests|doctest|enabled) ?= ?false|\b(os\._exit|sys\.exit|process\.exit|exit!)\(0\)`)
	// startsTests is a line of a script that starts a test runner.
	startsTests = text.Pattern(`\b(pytest|unittest|(go|cargo|npm|pnpm|yarn|mvnw?|gradlew?|rake|deno|bun) test|--test|jest|vitest|mocha|rspec|bats)\b|node --test`)
	// harmless is a line that cannot fail.
	harmless = text.Pattern(`^@?(\W*|pass|true|:|end|fi|done|exit 0|set ([-+][xuv]+|\+\w+)|echo\b[^|&;]*|print\w*\(.*|puts .*|console\.log.*|\w+\.Logf?\(.*|_ = .*|` +
		`(?i:assert\w*!?[ (]*true\W*)|expect\(true\).*|"[\w:]+": "(true|exit 0|echo [^|&;]*|)")$`)
	// tableRow is one case in a table of them.
	tableRow = text.Pattern(`^[{(\[].+,.+[})\]],?$`)
	leaves   = text.Pattern(`^(return\b[^{(\[,]*|return Ok\(\(\)\);|exit( 0)?|next)$`)
	closes   = text.Pattern(`^([})\]]|(end|fi|done|else|elif|case|default|esac)\b|;;)`)
)

func languageOf(name string) *language {
	switch path.Ext(name) {
	case ".go":
		return golang
	case ".py":
		return python
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts":
		return javascript
	case ".rs":
		return rust
	case ".java", ".kt":
		return java
	case ".rb":
		return ruby
	case ".sh", ".bash", ".bats":
		return shell
	}
	return other
}
