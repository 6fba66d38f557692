package guest

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// baselineFile has the clone as the agent first found it. Only one task ever
// works there, so one baseline serves all of its attempts.
const baselineFile = wire.State + "/baseline.json"

// storedBaseline is nil before the first WORK.
func storedBaseline() (b *donecheck.Baseline, err error) {
	data, err := os.ReadFile(baselineFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &b)
	return b, err
}

func storeBaseline(b *donecheck.Baseline) error {
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return renameio.WriteFile(baselineFile, data, 0o600)
}

func (g *guest) baseline(ctx context.Context) (*donecheck.Baseline, error) {
	b, err := storedBaseline()
	if b != nil || err != nil {
		return b, err
	}
	carry := &donecheck.Carry{Top: wire.Work, Head: string(g.Terms.Base), Paths: text.Convert[string](g.Terms.Carried)}
	if b, err = donecheck.TakeWhole(ctx, g.dir(), carry); err != nil {
		return nil, err
	}
	return b, storeBaseline(b)
}

// excusing keeps what do changes from being blamed on the agent.
func (g *guest) excusing(ctx context.Context, do func() error) error {
	b, err := storedBaseline()
	if err != nil {
		return err
	} else if b == nil {
		return do()
	}
	before, err := donecheck.Check(ctx, b, donecheck.Options{})
	if err != nil {
		return err
	}
	doErr := do()
	if b, _, err = b.Excuse(ctx, before); err == nil {
		err = storeBaseline(b)
	}
	return errors.Join(doErr, err)
}
