package etag

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// origin answers with its body, whose ETag is its length.
type origin struct {
	body      string
	confirmed int
}

func (o *origin) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	tag := strings.Repeat("x", len(o.body))
	recorder.Header().Set("ETag", tag)
	if request.Header.Get("If-None-Match") == tag {
		o.confirmed++
		recorder.WriteHeader(http.StatusNotModified)
		return recorder.Result(), nil
	}
	_, err := recorder.WriteString(o.body)
	return recorder.Result(), err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// get uses a new cache in dir, as a new process would, and returns the files that it leaves.
func get(t *testing.T, dir string, from *origin, path string) []string {
	t.Helper()
	response, err := (&Cache{Dir: dir, Secret: "secret", Next: from}).RoundTrip(httptest.NewRequest(http.MethodGet, path, nil))
	check(t, err)
	body, err := io.ReadAll(response.Body)
	check(t, err)
	check(t, response.Body.Close())
	if response.StatusCode != http.StatusOK || string(body) != from.body {
		t.Errorf("got %d %q, want %q", response.StatusCode, body, from.body)
	}
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	return files
}

func TestAnAnswerIsUsedAgainOnlyIfItIsConfirmed(t *testing.T) {
	dir, from := t.TempDir(), &origin{}
	for _, body := range []string{"one", "one", "three", "three"} {
		from.body = body
		get(t, dir, from, "/a")
	}
	if from.confirmed != 2 {
		t.Errorf("%d answers were confirmed, want 2", from.confirmed)
	}
}

func TestTheDirectoryIsPrivateAndHasNoSecret(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o755))
	get(t, dir, &origin{body: "plain"}, "/a")
	info, err := os.Stat(dir)
	check(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("the mode is %s", info.Mode())
	}
	if files := get(t, dir, &origin{body: "a secret"}, "/a"); len(files) != 0 {
		t.Errorf("kept %v", files)
	}
}

func TestADamagedAnswerIsReplaced(t *testing.T) {
	dir, from := t.TempDir(), &origin{body: "one"}
	check(t, os.WriteFile(get(t, dir, from, "/a")[0], []byte(`{"ETag": "xxx", "Bo`), 0o600))
	get(t, dir, from, "/a")
	get(t, dir, from, "/a")
	if from.confirmed != 1 {
		t.Errorf("%d answers were confirmed, want 1", from.confirmed)
	}
}

func TestAnUnusedAnswerIsRemoved(t *testing.T) {
	dir, from := t.TempDir(), &origin{body: "one"}
	old := get(t, dir, from, "/old")[0]
	check(t, os.Chtimes(old, time.Time{}, time.Now().Add(-lifetime-time.Hour)))
	if files := get(t, dir, from, "/new"); len(files) != 1 || files[0] == old {
		t.Errorf("kept %v", files)
	}
}
