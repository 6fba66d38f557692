package tasklist

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/testkit/resave"
)

// readNew reads a file for a project that has imported nothing.
func readNew(name string, data []byte, format Format) (List, error) {
	f, err := Read(name, data, Options{Format: format})
	if err != nil {
		return List{}, err
	}
	return f.List("", Past{})
}

func summary(list List) string {
	var tasks []string
	for _, t := range Preview(list.Drafts) {
		tasks = append(tasks, strings.TrimSuffix(fmt.Sprintf("%s|%s|%d|%v", t.Title, t.Description, t.Priority, t.DependsOn), "|100|[]"))
	}
	return fmt.Sprintf("%s; finished %d, passed %v", strings.Join(tasks, "; "), list.Finished, list.Passed)
}

const (
	plain  = "Café|; Ship|; finished 0, passed []"
	noted  = "Café|why\n- how\n  - deep; Ship|; finished 1, passed []"
	linked = "Café 😀|a/b\nc|5|[2]; Ship|; finished 1, passed []"
)

var samples = []struct{ name, content, want string }{
	{"a.md", "- [ ] Café\n  why\n  - how\n    - deep\n- [x] Old\n  gone\n- [ ] Ship\n", noted},
	{"A.MD", "# Plan\n\nSome prose.\n\n## Now\n\n* [ ] Café\n\twhy\n\t- how\n\t  - deep\n\n## Later\n\n+ [X] Old\n1) [] Ship  \n- [ ]\n\nThanks.\n", noted},
	{"a.md", "# Plan\n\nProse.\n\n## Café ##\n\nwhy\n- how\n  - deep\n\n---\n\n## [x] Old\n## Ship\n", noted},
	{"a.md", "Plan\n====\n\nCafé\n----\n\nShip\n----\n", plain},
	{"a.txt", "My list\n\n1. Café\n 2. Ship\n", plain},
	{"a.txt", "Tasks:\n-[ ] Café\n☐ Ship\n", plain},
	{"a.md", "---\ntags:\n- x\n---\n# Plan\n•\u00a0Café\n<!--\n- Hidden\n-->\n* * *\n– Ship\n", plain},
	{"a.md", "- Group\n  - [ ] Café\n  - [ ] Ship\n", plain},
	{"a.md", "```\n- [ ] No\n```\n- [ ] Café\n  ````md\n  - [ ] nor\n  ```\n  ````\n  - [ ] step\n", "Café|````md\n- [ ] nor\n```\n````\n- [ ] step; finished 0, passed []"},
	{"a.md", "## Café\n```sh\n# comment\n```\n### Detail\n## Ship\n", "Café|```sh\n# comment\n```\n### Detail; Ship|; finished 0, passed []"},
	{"a.md", "- [x](http://example.invalid) stays\n", "[x](http://example.invalid) stays|; finished 0, passed []"},
	// A CommonMark parser would lose tasks in each of these four.
	{"a.md", "Plan\n\n    - [ ] Café\n    - [ ] Ship\n", plain},
	{"a.md", "<details>\n- [ ] Café\n- [ ] Ship\n\n</details>\n", plain},
	{"a.md", "## Café\n<img src=a.png>\n## Ship\n", "Café|<img src=a.png>; Ship|; finished 0, passed []"},
	{"a.md", "- [ ] Café\n  ```\ncode\n  ```\n- [ ] Ship\n", "Café|  ```\ncode\n  ```; Ship|; finished 0, passed []"},
	{"a.YML", "- Café\n- 'Ship'\n", plain},
	{"a.yaml", "tasks: #all\n- Café # first\n#- Old\n- 'Ship' #2\n", plain},
	{"a.yaml", "- title: 'Fix #1'\n  description: |\n    see #2\n", "Fix #1|see #2; finished 0, passed []"},
	{"a.yaml", "title: Café\n---\nname: Ship\n", plain},
	{"a.yaml", "- 1.10\n- no\n", "1.10|; no|; finished 0, passed []"},
	{"a.json", `["Café", "Ship"]`, plain},
	{"a.txt", "```yaml\n- Café\n- Ship\n```\n", plain},
	{"a.jsonl", "{\"title\": \"Café\"}\n{\"title\": \"Ship\"}\n", plain},
	{"a.yaml", "# Plan\ngoal: x\nTasks:\n  - {title: Old, done: yes}\n  - Title: Café 😀\n    Desc: |\n      a/b\n      c\n    Priority: '5'\n    Depends-On: 1, 3\n  - Ship\n", linked},
	{"a.yaml", "- id: 7\n  title: Café 😀\n  description: \"a/b\\nc\"\n  priority: 5\n  depends_on: [ship, 1]\n- {id: 1, title: Old, status: Done}\n- title: Ship\n  priority:\n", linked},
	{"A.JSON", "{\n\t\"tasks\": [\n\t\t{\"title\": \"Caf\\u00e9 \\ud83d\\ude00\", \"description\": \"a\\/b\\nc\", \"priority\": 5, \"dependsOn\": [\"s\"]},\n" +
		"\t\t{\"id\": \"s\", \"title\": \"Ship\", \"description\": null},\n\t\t{\"title\": \"Old\", \"status\": \"skipped\"}\n\t]\n}\n", linked},
}

func TestFilesMeanTheSameHoweverTheyAreSaved(t *testing.T) {
	for _, sample := range samples {
		for way, data := range resave.Ways(sample.content) {
			if strings.HasPrefix(sample.content, "---") && way == "blank lines around" {
				continue // Front matter starts a file.
			}
			if list, err := readNew(sample.name, data, ""); err != nil || summary(list) != sample.want {
				t.Errorf("%q, %s:\n got %q, %v\nwant %q", sample.content, way, summary(list), err, sample.want)
			}
		}
	}
}

func TestAFileWithoutANameIsToldByItsContent(t *testing.T) {
	for _, sample := range samples {
		if sample.want == linked || strings.HasSuffix(sample.name, ".md") {
			if list, err := readNew("stdin", []byte(sample.content), ""); err != nil || summary(list) != sample.want {
				t.Errorf("%q:\n got %q, %v\nwant %q", sample.content, summary(list), err, sample.want)
			}
		}
	}
}

func TestItemsThatAreLeftOutAreNamed(t *testing.T) {
	list, err := readNew("a.md", []byte("- [ ] One\n- Unboxed\n- [x] Old\n  - [ ] Under it\n"), "")
	if want := "One|; finished 1, passed [2 4]"; err != nil || summary(list) != want {
		t.Errorf("got %q, %v, want %q", summary(list), err, want)
	}
}

func TestAFormatSettlesWhatIsAmbiguous(t *testing.T) {
	for format, want := range map[Format]string{Items: "a|; b|; finished 0, passed []", Headings: "A|- a; B|- b; finished 0, passed []"} {
		if list, err := readNew("a.md", []byte("## A\n- a\n## B\n- b\n"), format); err != nil || summary(list) != want {
			t.Errorf("as %s: got %q, %v, want %q", format, summary(list), err, want)
		}
	}
}

func TestABadFileNamesItsLine(t *testing.T) {
	for want, content := range map[string]string{
		`a.md:2: "A" may be a task`:                                 "# Plan\n## A\n- a\n## B\n- b\n",
		"a.md:2: what starts here":                                  "- a\n```\n- b\n",
		"a.md:2: a task needs a title":                              "- a\n- \n  note\n",
		"a.md:2: the title is over":                                 "- a\n- " + strings.Repeat("x", 1001),
		"a.md:1001: a list holds at most":                           strings.Repeat("- a\n", 1001),
		"a.md: it has no tasks":                                     "Only prose.\n",
		"a.md:2: it is not UTF-8":                                   "- a\r\n- caf\xe9\n",
		`a.md:6: "Add logout" has text`:                             "## Add login\nDo it.\n- [ ] has tests\n- [ ] has docs\n\n## Add logout\nDo that too.\n\n## Add reset\nthird",
		`a.yaml:2: YAML drops "#12 in parser"`:                      "- a\n- Fix issue #12 in parser\n",
		`a.yaml:3: YAML drops "#7"`:                                 "- title: a\n  description: as said\n    in issue #7\n",
		`a.yaml:2: YAML drops "#3 is broken"`:                       "- a\n- #3 is broken\n",
		"a.txt: it is not UTF-8":                                    "-\x00 \x00a\x00",
		"a.md: it is over 16 MiB":                                   strings.Repeat("x", MaxFile+1),
		"a.yaml:2: broken YAML":                                     "- a\n- \"b\n",
		`a.yaml:2: unknown key "depend_on"`:                         "- title: a\n  depend_on: 1\n",
		`a.yaml:2: unknown key "Fix"`:                               "- a\n- Fix: the bug\n",
		`a.yaml:2: the priority "soon"`:                             "- title: a\n  priority: soon\n",
		"a.yaml:2: priority -1 is out":                              "- a\n- {title: b, priority: -1}\n",
		`a.yaml:2: unknown status "dnoe"`:                           "- title: a\n  status: dnoe\n",
		"a.yaml:2: the task has its title":                          "- title: a\n  name: b\n",
		"a.yaml:2: expected a list":                                 "tasks:\n  a: b\n",
		`a.yaml:3: no task of this file is`:                         "- {id: 5, title: a}\n- title: b\n  depends_on: 1\n",
		`a.yaml:3: "a" is the title at line`:                        "- a\n- a\n- {title: b, after: a}\n",
		`a.yaml:2: the id "x" is also`:                              "- {id: x, title: a}\n- {id: x, title: b}\n",
		`a.yaml:2: the dependencies form a cycle ("b" → "c" → "b")`: "- a\n- {title: b, after: c}\n- {title: c, after: b}\n",
		"a.json:3: broken JSON":                                     "[\n\"a\",\n]\n",
		"a.json:4: broken JSON":                                     "\"a\"\n\"b\"\n[\n}\n",
		"a.json:2: broken JSON":                                     "[\n\"a\"\n",
		"a.json:1: broken JSON":                                     strings.Repeat("[", 1<<20),
		"a.json:3: a task needs a title":                            "[\n\"a\",\n{\"priority\": 1}]",
		"a.json:2: the task is not plain":                           "[\n\"a\\u0000\"]",
		"a.json:2: the title must be one ":                          "[{\"title\":\n[\"a\"]}]",
	} {
		name, _, _ := strings.Cut(want, ":")
		if list, err := readNew(name, []byte(content), ""); !strings.HasPrefix(fmt.Sprint(err), want) || fault.KindOf(err) != fault.Usage || list.Drafts != nil {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestADamagedFileIsRefusedOrSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, sample := range samples {
			content := []rune(sample.content)
			from := rapid.IntRange(0, len(content)).Draw(t, "from")
			to := rapid.IntRange(from, min(from+5, len(content))).Draw(t, "to")
			content = slices.Replace(content, from, to, []rune(rapid.StringMatching("[-\\[\\]{}:#*&!?|\"`\n\t a1]{0,3}").Draw(t, "slip"))...)
			if list, err := readNew(sample.name, []byte(string(content)), ""); err == nil && Check(list.Drafts) != nil || err != nil && fault.KindOf(err) != fault.Usage {
				t.Fatalf("%q gave %s, %v", string(content), summary(list), err)
			}
		}
	})
}
