package run

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

var runAgain = task.Way{To: "then go on", Command: "belay run"}

// clearToStart reads the settings afresh, and pauses if t must not start.
func (r *runner) clearToStart(ctx context.Context, t *record.Task, idle bool) (*config.Config, *task.Pause, error) {
	if pause := r.confined(t); pause != nil {
		return nil, pause, nil
	}
	settings, err := r.Config(ctx)
	if err == nil {
		err = settings.WithOwn(t.Settings)
	}
	if err == nil {
		_, err = r.preflight(ctx, settings)
	}
	if fault.KindOf(err) == fault.Usage {
		return nil, &task.Pause{Reason: "the settings need attention", Detail: err.Error(), Ways: []task.Way{{To: "check them", Command: "belay doctor"}, runAgain}}, nil
	}
	if err != nil {
		return nil, nil, err
	}
	if r.CostLimit > 0 && r.spent() >= r.CostLimit {
		return nil, r.costPause(), nil
	}
	// The way was cleared for the tasks that are running, and none of them leaves anything in it.
	if idle {
		pause, err := r.makeWay(ctx, t, settings)
		if pause == nil && err == nil {
			pause, err = r.comeHome(ctx, t.ID)
		}
		if pause != nil || err != nil {
			return settings, pause, err
		}
	}
	if pause, err := r.awaitDependencies(ctx, t); pause != nil || err != nil {
		return settings, pause, err
	}
	if pause, err := r.awaitOtherGates(ctx, t, settings); pause != nil || err != nil {
		return settings, pause, err
	}
	if inherited, err := r.inheritGate(ctx, t, settings); !inherited || err != nil {
		return settings, nil, err
	}
	// The reviewer has to pass the same check as any other.
	if t, err = r.Task(ctx, t.ID); err != nil {
		return nil, nil, err
	}
	return r.clearToStart(ctx, t, false)
}

func (r *runner) spent() float64 { return agent.Usage{USD: r.spending()}.Dollars() }

func (r *runner) costPause() *task.Pause {
	return &task.Pause{
		Reason: "cost limit reached", Detail: fmt.Sprintf("the run has spent $%.4g of its $%g", r.spent(), r.CostLimit),
		Ways: []task.Way{{To: "see where", Command: "belay cost"}, {To: "go on", Command: "belay run --cost-limit USD"}},
	}
}
