package guard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/gate/guard"
	"github.com/belay-run/belay/internal/gate/guard/secret"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func TestWhichCredentialsStopATask(t *testing.T) {
	// They are put together here, so that no scanner finds one in this file.
	random := "Zq8Xw3Lk7Tn5Rv2Ym9Hs" + "4Jg6Bd1Fc0Np8Wa3"
	token := "gh" + "p_" + random
	for name, c := range map[string]struct {
		path, content string
		allow         secret.AllowList
		want          string
	}{
		"a token":             {"a_test.go", "x\n" + token, secret.AllowList{}, "stop"},
		"far into a line":     {"a.js", strings.Repeat("a ", 400_000) + token, secret.AllowList{}, "stop"},
		"in UTF-16":           {"a.ps1", "\xff\xfe" + strings.Join(strings.Split("$t = '"+token+"'", ""), "\x00"), secret.AllowList{}, "stop"},
		"a random key":        {"a.py", `api_key = "` + random + `"`, secret.AllowList{}, "stop"},
		"the same in a test":  {"test_a.py", `api_key = "` + random + `"`, secret.AllowList{}, "flag"},
		"a password in a URL": {"a.yaml", "db: postgres://app:" + random[:16] + "@db.corp.net/app", secret.AllowList{}, "stop"},
		"a variable":          {"a.sh", "PASSWORD=$DEPLOY_PASSWORD", secret.AllowList{}, ""},
		"its fingerprint":     {"a", "x\n" + token, secret.AllowList{Ignore: "# ours\r\na:github-pat:2\r\n"}, ""},
		"another line's":      {"a", "x\n" + token, secret.AllowList{Ignore: "a:github-pat:1"}, "stop"},
		"an allowed path":     {"a", token, secret.AllowList{Config: "[allowlist]\npaths = ['^a$']"}, ""},
		"another path":        {"b", token, secret.AllowList{Config: "[allowlist]\npaths = ['^a$']"}, "stop"},
		"a broken allow-list": {"a", "x", secret.AllowList{Config: "prefilter = '('"}, "error"},
	} {
		t.Run(name, func(t *testing.T) {
			r := gittest.New(t)
			r.Write(c.path, c.content+"\n")
			commit := git.OID(r.Commit("change"))
			repo, err := git.Open(t.Context(), r.Dir)
			must(t, err)
			found := (&guard.Policy{Secrets: c.allow}).NewFindings()
			err = found.Read(t.Context(), guard.Line{Repo: repo, Graph: git.Graph{{OID: commit}}, Own: []git.OID{commit}})
			got := ""
			if err != nil {
				got = "error"
			} else if len(found.Flags()) > 0 {
				got = map[bool]string{true: "stop", false: "flag"}[found.Flags()[0].Stops]
			}
			if said := fmt.Sprint(found.Flags(), err); got != c.want || strings.Contains(said, random[:16]) {
				t.Errorf("got %q (%s), want %q", got, said, c.want)
			}
		})
	}
}
