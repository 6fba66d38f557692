package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/task"
)

func TestLiveViewFitsTheTerminal(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {30, 6}, {200, 12}} {
		v := liveView{width: size[0], height: size[1]}
		for id := range task.ID(40) {
			v.follow(attempt.Progress{TaskID: id + 1, Title: strings.Repeat("長い", 50), Phase: task.Working, Since: time.Now(), Action: strings.Repeat("x", 300)})
		}
		lines := strings.Split(v.View().Content, "\n")
		if len(lines) >= v.height || !strings.Contains(lines[len(lines)-1], "more") {
			t.Errorf("%v: %d lines, and the last is %q", size, len(lines), lines[len(lines)-1])
		}
		for _, line := range lines {
			if ansi.StringWidth(line) >= v.width {
				t.Errorf("%v: this would wrap: %q", size, line)
			}
		}
	}
}

func TestLiveViewListsTheQueueInItsOrder(t *testing.T) {
	var v liveView
	for _, p := range []attempt.Progress{
		{TaskID: 1, Phase: task.Queued}, {TaskID: 2, Phase: task.Working}, {TaskID: 3, Phase: task.Queued}, {TaskID: 4, Phase: task.Working},
		{TaskID: 2, Phase: task.Queued}, {TaskID: 3, Phase: task.Queued}, {TaskID: 1, Phase: task.Merging}, {TaskID: 4},
	} {
		v.follow(p)
	}
	view := v.View().Content
	if strings.Count(view, " task ") != 3 || strings.Contains(view, "task 4") || !strings.HasSuffix(view, "merge queue: 3, 2") {
		t.Errorf("the view is:\n%s", view)
	}
}
