package hold

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// FuzzJournal checks that any journal gives sound pushes or an error, and what a further line does to it.
func FuzzJournal(f *testing.F) {
	held := func(to git.Ref, digit string) gate.HeldPush {
		return gate.HeldPush{Repo: &git.Repo{CommonDir: "/r/\xff"}, URL: "/origin", Update: git.Update{To: to, OID: git.OID(strings.Repeat(digit, 40))}}
	}
	line := func(pushes ...gate.HeldPush) string {
		data, err := json.Marshal(pushes)
		if err != nil {
			f.Fatal(err)
		}
		return string(data) + "\n"
	}
	earlier, next, forced := held("refs/heads/main", "a"), held("refs/heads/next", "b"), held("refs/heads/next", "c")
	forced.Forced, forced.Lease, forced.Follows, forced.Tracking = true, next.OID, "HEAD", "refs/remotes/origin/next"
	f.Add(line(held("refs/heads/main", "d"), forced) + line(held("refs/tags/v1", "")))
	f.Add(line(next) + "withdraw\n" + line(forced) + `[{"repo":`)
	f.Add(line(held(git.Namespace+"a", "a")))
	f.Add("[{}]\nwithdraw\n")
	spec, nextLine := Spec{Dir: text.Raw(f.TempDir()), Earlier: []gate.HeldPush{earlier}}, line(next)
	f.Fuzz(func(t *testing.T, content string) {
		read := func(content string) ([]gate.HeldPush, error) {
			// A file system may flush a file that is rewritten in place.
			if err := os.RemoveAll(spec.path(journal)); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(spec.path(journal), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			return spec.Pushes()
		}
		waiting, err := read(content)
		if err != nil && !reflect.DeepEqual(waiting, []gate.HeldPush{earlier}) {
			t.Fatalf("a damaged journal gives %+v", waiting)
		}
		targets := map[string]bool{}
		for _, p := range waiting {
			sent := string(p.OID) + ":" + string(p.To)
			if targets[p.Target()] || p.URL == "" || strings.Trim(string(p.OID+p.Lease), "0123456789abcdef") != "" ||
				!p.To.Under("refs/") || p.To.Under(git.Namespace) || strings.Count(sent, ":") != 1 || strings.ContainsAny(sent, "* \n\x00") {
				t.Fatalf("it passes on %+v, in %+v", p, waiting)
			}
			targets[p.Target()] = true
		}
		if !targets[earlier.Target()] && !strings.Contains(content, "withdraw\n") {
			t.Fatalf("an earlier attempt's push is lost from %+v", waiting)
		}

		// An unfinished line counts for nothing, a push replaces only its own ref's, and nothing hides damage.
		finished := content[:strings.LastIndexByte(content, '\n')+1]
		for added, want := range map[string][]gate.HeldPush{
			nextLine:     append(slices.DeleteFunc(waiting, func(p gate.HeldPush) bool { return p.Target() == next.Target() }), next),
			"withdraw\n": nil,
		} {
			if got, laterErr := read(finished + added); (laterErr == nil) != (err == nil) || err == nil && !reflect.DeepEqual(got, want) {
				t.Fatalf("with %q it gives %+v, %v; want %+v, %v", added, got, laterErr, want, err)
			}
		}
	})
}
