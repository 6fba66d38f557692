package hold

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
)

// holder rejects every push, with a reason that would break the protocol if it were sent as it is.
type holder struct {
	requests []request
	wanted   []git.OID
	opts     options
}

func (*holder) list(context.Context, bool) (git.Listing, bool, error) {
	return git.Listing{Refs: []git.Tip{{Ref: "refs/heads/main", OID: git.OID(strings.Repeat("a", 40))}}}, false, nil
}

func (h *holder) fetch(_ context.Context, names []git.OID, _ options) error {
	h.wanted = append(h.wanted, names...)
	return nil
}

func (h *holder) push(_ context.Context, requests []request, opts options) (map[git.Ref]string, error) {
	h.requests, h.opts = append(h.requests, requests...), opts
	answers := map[git.Ref]string{}
	for _, r := range requests {
		answers[r.to] = "held\nok " + string(r.to) + "\n" + r.source
	}
	return answers, nil
}

func TestOnlyAFinishedBatchIsActedOn(t *testing.T) {
	var h holder
	var out strings.Builder
	in := "option push-option \"a\\tb\"\npush +:/fix: it:refs/heads/a\npush :refs/tags/v1\n\npush HEAD:refs/heads/unfinished\n"
	if err := converse(t.Context(), strings.NewReader(in), &out, &h); err != nil {
		t.Fatal(err)
	}
	want := []request{{":/fix: it", "refs/heads/a", true}, {"", "refs/tags/v1", false}}
	if !slices.Equal(h.requests, want) || !slices.Equal(h.opts.forServer, []string{"a\tb"}) {
		t.Errorf("pushed %v with %q, want %v", h.requests, h.opts.forServer, want)
	}
}

// FuzzProtocol checks that whatever git says, a held push is rejected once and never called ok.
func FuzzProtocol(f *testing.F) {
	name := strings.Repeat("b", 40)
	f.Add("capabilities\noption atomic true\nlist for-push\npush HEAD:refs/heads/main\npush +a~1:refs/heads/b\n\n\n")
	f.Add("option cas refs/heads/main:" + name + "\noption push-option \"\\303\\251\"\npush :refs/heads/main\n\n")
	f.Add("option depth 1\nlist\nfetch " + name + " refs/heads/main\n\n")
	f.Add("option\noption cas \"\npush --all:refs/*\n\n")
	f.Fuzz(func(t *testing.T, in string) {
		var h holder
		var out strings.Builder
		err := converse(t.Context(), strings.NewReader(in), &out, &h)
		said := "\n" + out.String()
		if strings.Contains(said, "\nok ") || strings.Count(said, "\nerror refs/") != len(h.requests) {
			t.Fatalf("answered %d pushes with %q (%v)", len(h.requests), said, err)
		}
		for _, r := range h.requests {
			if !strings.HasPrefix(string(r.to), "refs/") || strings.ContainsAny(string(r.to), " :*\x00") ||
				!strings.Contains(in, fmt.Sprintf("%s:%s", r.source, r.to)) {
				t.Errorf("passed on %+v", r)
			}
		}
		for _, oid := range h.wanted {
			if _, ok := git.ParseOID(string(oid)); !ok && oid != "" {
				t.Errorf("fetched %q", oid)
			}
		}
	})
}
