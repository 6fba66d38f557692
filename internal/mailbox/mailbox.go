// Package mailbox lets a process inside a task ask the run that started it for something that it may not do itself.
// Requests and answers are files in a directory that both can write, which works through a fence and on any file system.
package mailbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/scan"
)

const (
	requestSuffix, answerSuffix = ".request", ".answer"
	poll                        = 200 * time.Millisecond
	maxRequest                  = 1 << 16
)

// ErrUnanswered is for a request that no run took up.
var ErrUnanswered = errors.New("no run answered")

// Box is a directory for requests of the type Q, whose answers have the type A.
type Box[Q, A any] string

type envelope[A any] struct {
	Answer A      `json:"answer"`
	Error  string `json:"error,omitempty"`
}

// Ask leaves a request, and waits for its answer while served reports that somebody is there to give one.
func (b Box[Q, A]) Ask(ctx context.Context, request Q, served func() bool) (A, error) {
	var got envelope[A]
	name := filepath.Join(string(b), rand.Text())
	if err := writeWhole(name+requestSuffix, request); err != nil {
		return got.Answer, err
	}
	for alive := true; alive; time.Sleep(poll / 10) {
		alive = ctx.Err() == nil && served()
		data, err := os.ReadFile(name + answerSuffix)
		if err != nil {
			continue
		}
		if err := errors.Join(json.Unmarshal(data, &got), os.Remove(name+answerSuffix)); err != nil || got.Error == "" {
			return got.Answer, err
		}
		return got.Answer, errors.New(got.Error)
	}
	return got.Answer, errors.Join(ErrUnanswered, os.RemoveAll(name+requestSuffix))
}

// Serve answers the requests in the box that find returns, one at a time, until stop is called. It ends if that is "".
func Serve[Q, A any](ctx context.Context, find func() Box[Q, A], answer func(context.Context, Q) (A, error)) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var serving errgroup.Group
	serving.Go(func() error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(poll):
			}
			box := find()
			if box == "" {
				return nil
			}
			if err := box.answerAll(ctx, answer); err != nil {
				return err
			}
		}
	})
	return func() error {
		cancel()
		return serving.Wait()
	}
}

func (b Box[Q, A]) answerAll(ctx context.Context, answer func(context.Context, Q) (A, error)) error {
	entries, _ := os.ReadDir(string(b)) // There is none before the first request.
	for _, entry := range entries {
		name, isRequest := strings.CutSuffix(filepath.Join(string(b), entry.Name()), requestSuffix)
		if !isRequest {
			continue
		}
		var request Q
		var got envelope[A]
		data, err := scan.ReadFile(name+requestSuffix, maxRequest)
		if err = errors.Join(err, json.Unmarshal(data, &request)); err == nil {
			got.Answer, err = answer(ctx, request)
		}
		if err != nil {
			got.Error = err.Error()
		}
		if err := errors.Join(os.RemoveAll(name+requestSuffix), writeWhole(name+answerSuffix, got)); err != nil {
			return err
		}
	}
	return nil
}

func writeWhole[T any](file string, value T) error {
	data, err := json.Marshal(value)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o777)); err != nil {
		return err
	}
	return renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file)))
}
