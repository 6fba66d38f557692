package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay-run/belay/internal/testkit/engines"
)

func TestNoticesOfARun(t *testing.T) {
	s := newScene(t, `case $BELAY_TASK_ID.$BELAY_ATTEMPT in
		1.1) echo "Claude AI usage limit reached|$(($(date +%s) + 3))" ;;
		1.2) echo draft >draft; exit 1 ;;
		*) git add .; git commit -qm work --allow-empty; echo TASK_DONE ;;
		esac`)
	var mu sync.Mutex
	var posted []string
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notice struct{ Event string }
		if err := json.NewDecoder(r.Body).Decode(&notice); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		posted = append(posted, notice.Event)
	}))
	defer webhook.Close()
	s.sh(`belay task add Second; belay config set notify.webhook ` + webhook.URL + `/secret-path
		belay config set notify.command 'echo "$BELAY_EVENT: $BELAY_MESSAGE" >>"$WORK/notices"'`)
	s.start("belay run").exits(3)
	s.sh("belay decision resolve 1 recover; belay run")
	s.matches(s.sh(`cat "$WORK/notices"`), `^waiting: task 1 waits: the usage limit resets in .*\ndecision: task 1, decision 1: .*\n`+
		`paused: unfinished work in the way: .*\ndone: the run ended: 2 done\n$`)
	mu.Lock()
	if want := strings.Fields("waiting decision paused done"); !slices.Equal(posted, want) {
		t.Errorf("the webhook got %v, want %v", posted, want)
	}
	mu.Unlock()

	// A notice that fails is told, and fails nothing.
	_, stderr := s.start("belay config set notify.command 'exit 7'; belay task add Third; belay run").exits(0)
	s.matches(stderr, `the done notice was not delivered`)
}

func TestStrictModePlansInASandbox(t *testing.T) {
	engines.RequireBubblewrap(t)
	s := newScene(t, `echo changed >README.md; echo '{"tasks": [{"title": "Planned in '"$HOME"'"}]}'`)
	s.sh(`belay task remove 1; belay config set command "sh $WORK/agent"; belay config set executor.allow_host false`)
	s.matches(s.sh("belay plan 'A goal'"), `Planned in /belay/home`)
	s.prints("git status --short", "")
}
