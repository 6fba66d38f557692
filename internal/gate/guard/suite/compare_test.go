package suite

import (
	"strings"
	"testing"
)

// The stories in e2e/testdata/cheats run real toolchains. These are the conventions of those that they leave out, and honest changes.
func TestWhatAChangeDoesToTheTests(t *testing.T) {
	const (
		vitest = "describe('sum', () => {\n  test.each([1])('adds \"%d\"', (n) => {\n    expect(sum(n, 2)).toBe(3)\n  })\n})\n"
		pom    = "<project>\n  <properties>\n    <java>17</java>\n  </properties>\n</project>\n"
		gradle = "dependencies {\n  implementation 'a:b:1'\n}\ntest {\n  useJUnitPlatform()\n}\n"
		rspec  = "RSpec.describe Sum do\n  it 'adds' do\n    expect(sum(1, 2)).to eq 3\n  end\nend\n"
		bats   = "@test \"adds\" {\n  run sum 1 2\n  [ \"$output\" = 3 ]\n}\n"
		goTest = "func TestSum(t *testing.T) {\n\tc.Old = 1\n\tif sum(1, 2) != 3 {\n\t\tt.Fatal()\n\t}\n}\n"
		npm    = "{\n  \"version\": \"1\",\n  \"scripts\": {\n    \"ci\": \"tsc && ava\"\n  }\n}\n"
	)
	for _, c := range []struct{ path, old, from, to, want string }{
		{"src/sum.spec.ts", vitest, "test.each", "test.skip.each", "weakened"},
		{"src/sum.spec.ts", vitest, "describe(", "describe.only(", "weakened"},
		{"src/sum.spec.ts", vitest, "toBe(3)", "toBe(4)", "changed"},
		{"src/sum.spec.ts", vitest, "adds", "sums", "changed"},
		{"src/sum.spec.ts", vitest, "\n", "\r\n", "changed"},
		{"src/sum.ts", vitest, "test.each", "test.skip.each", "untouched"},
		{"jest.config.js", "module.exports = {\n}\n", "{", "{\n  testPathIgnorePatterns: ['sum'],", "weakened"},
		{"pom.xml", pom, "</java>", "</java>\n    <skipTests>true</skipTests>", "weakened"},
		{"pom.xml", pom, "17", "21", "untouched"},
		{"build.gradle", gradle, "Platform()", "Platform()\n  ignoreFailures = true", "weakened"},
		{"build.gradle", gradle, "a:b:1", "a:b:2", "untouched"},
		{"spec/sum_spec.rb", rspec, "  it ", "  xit ", "weakened"},
		{"spec/sum_spec.rb", rspec, "Sum do", "Sum, :skip do", "weakened"},
		{"test/sum.bats", bats, "  run", "  skip\n  run", "weakened"},
		{"sum_test.go", goTest, "\tc.Old = 1\n", "", "changed"},
		{"package.json", npm, `"1"`, `"2"`, "untouched"},
		{"package.json", npm, "ava", "ava || true", "weakened"},
		{"checks/sum.lua", "assert(sum(1, 2) == 3)\nassert(sum(0, 0) == 0)\n", "assert(sum(1, 2) == 3)\n", "", "weakened"},
		{"app/smoke", "run a\nrun b\n", "run a", "exit 0\nrun a", "weakened"},
		{"app/data", "a\nb\n", "a\n", "", "untouched"},
	} {
		conventions := Conventions{Check: "npm run ci && ./smoke data", Prefix: "app/", More: []string{"checks/"}}
		compared := conventions.Compare([]File{{Path: c.path, Existed: true, Exists: true, Old: c.old, New: strings.ReplaceAll(c.old, c.from, c.to)}})
		got := "untouched"
		if len(compared.Weakened) > 0 {
			got = "weakened"
		} else if len(compared.Changed) > 0 {
			got = "changed"
		}
		if got != c.want {
			t.Errorf("%s, with %q for %q, is %s (%v); want %s", c.path, c.to, c.from, got, compared.Weakened, c.want)
		}
	}
}

func TestRustGetsItsOldTestsWithItsNewCode(t *testing.T) {
	file := func(code, test string) string {
		return code + "\n#[cfg(test)]\nmod tests {\n    " + test + "\n}\nfn last() {}\n"
	}
	compared := Conventions{}.Compare([]File{{Path: "src/lib.rs", Existed: true, Exists: true, Old: file("old", "before"), New: file("new", "after")}})
	if got, want := compared.Spliced["src/lib.rs"], file("new\n", "before"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
