package fleet_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/fleet/drivers"
)

func newJobStore(t *testing.T) (fleet.JobStore, string) {
	dir := t.TempDir()
	bucket, err := drivers.New().Bucket(t.Context(), "file://"+dir)
	must(t, err)
	return fleet.JobStore{Bucket: bucket, Job: "project/task-1.1"}, dir
}

func TestNobodyReadsABlobThatIsNotWhatItsNameSays(t *testing.T) {
	store, dir := newJobStore(t)
	ref, err := store.Put(t.Context(), fleet.Label{Kind: fleet.DataBlob}, func(w io.Writer) error {
		_, err := io.WriteString(w, "content")
		return err
	})
	must(t, err)
	read := func(ref fleet.Ref) error {
		return store.Read(t.Context(), ref, func(io.Reader) error { return errors.New("it was read") })
	}
	for _, content := range []string{"CONTENT", "cont", "content and more"} {
		must(t, os.WriteFile(filepath.Join(dir, "project", "task-1.1+"+ref.Name), []byte(content), 0o600))
		if err := read(ref); !errors.Is(err, fleet.ErrDamaged) {
			t.Errorf("with %q: %v", content, err)
		}
	}
	if err := read(fleet.Ref{Name: "../../other/" + ref.Name}); !errors.Is(err, fleet.ErrDamaged) {
		t.Errorf("with a name that leads elsewhere: %v", err)
	}
	must(t, store.Delete(t.Context(), []fleet.Ref{ref, ref}))
	if err := read(ref); !errors.Is(err, fleet.ErrMissing) {
		t.Errorf("once it is deleted: %v", err)
	}
}

func TestALogIsFollowedPastTheLastHeartbeatAndNeverOntoAnotherBranch(t *testing.T) {
	store, _ := newJobStore(t)
	after := func(previous fleet.Ref, entry fleet.Entry) fleet.Ref {
		ref, err := fleet.PutJSON(t.Context(), store, fleet.Label{Kind: fleet.LogBlob, Number: previous.Number() + 1}, fleet.Segment{Previous: previous, Entries: []fleet.Entry{entry}})
		must(t, err)
		return ref
	}
	say := func(words string) fleet.Entry { return fleet.Entry{Stdout: []byte(words)} }
	first := after(fleet.Ref{}, say("first"))
	loser, winner := first, after(first, say("winner"))
	for range 12 {
		loser = after(loser, say("loser"))
	}
	end := after(winner, fleet.Entry{End: &fleet.End{}})
	for from, want := range map[fleet.Ref]fleet.Ref{{}: end, winner: end, end: end, loser: loser} {
		if got, _, err := store.LogEnd(t.Context(), from); err != nil || got != want {
			t.Errorf("from %q it leads to %q (%v), want %q", from.Name, got.Name, err, want.Name)
		}
	}
}

func TestAJobWithAnUnknownFieldIsOfALaterVersion(t *testing.T) {
	store, _ := newJobStore(t)
	ref, err := store.Put(t.Context(), fleet.Label{Kind: fleet.JobBlob}, func(w io.Writer) error {
		_, err := io.WriteString(w, `{"terms": {"policy": {"limits": {"disk": 1}}}}`)
		return err
	})
	must(t, err)
	if _, err := fleet.GetJSON[fleet.JobSpec](t.Context(), store, ref); !errors.Is(err, fleet.ErrNewer) {
		t.Errorf("a limit that this version cannot keep gives: %v", err)
	}
}
