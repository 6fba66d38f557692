package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fleet/worker"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) workerCommand() *cobra.Command {
	var opts worker.Options
	var drain time.Duration
	cmd := command("worker", "Run tasks for a fleet on this machine", cobra.NoArgs)
	cmd.Long = "Run tasks, checks and reproductions for belay run --executor fleet, each in a sandbox. It needs no project and no git\n" +
		"credentials, only the agent and its key. TEMPORAL_ADDRESS and Temporal's other variables say where to ask for work.\n" +
		"SIGTERM drains it; a second one hands what is running to other workers at once."
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("executor") && opts.Kind != task.Sandbox && opts.Kind != task.Container {
			return fault.Usage.Errorf("a worker always isolates; use --executor sandbox or container")
		}
		if drain < 0 {
			return fault.Usage.Errorf("--drain-timeout cannot be below 0")
		}
		if err := completeWorker(&opts); err != nil {
			return err
		}
		return a.work(cmd.Context(), opts, drain)
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.BlobURL, "blob-url", "", "the blob store, as the projects have it in fleet.blob_url: s3://BUCKET or file:///DIR")
	flags.StringVar(&opts.Queue, "queue", "", "Temporal's task queue; else fleet.queue, which is belay")
	flags.IntVarP(&opts.Tasks, "concurrency", "j", 2, "take `N` tasks at a time")
	flags.IntVar(&opts.Reproductions, "reproductions", 1, "take `N` reproductions at a time, besides the tasks")
	flags.StringVar(&opts.Name, "name", "", "what status and the tasks call it; else its host and process id")
	flags.StringVar(&opts.Dir, "dir", "", "keep repositories and clones in `DIR`; else belay/worker in the user's cache directory")
	flags.DurationVar(&drain, "drain-timeout", 10*time.Minute, "how long SIGTERM lets running work go on, before it goes to other workers")
	flags.Var(executorName{&opts.Kind}, "executor", "sandbox or container; else container where a project's sandbox.yaml names an image")
	return cmd
}

// completeWorker checks the flags, and fills in the rest from the user's own settings.
func completeWorker(opts *worker.Options) error {
	settings, err := config.Load("", nil)
	if err != nil {
		return err
	}
	opts.BlobURL, opts.Queue = cmp.Or(opts.BlobURL, settings.Fleet.BlobURL), cmp.Or(opts.Queue, settings.Fleet.Queue)
	switch {
	case opts.BlobURL == "":
		return fault.Usage.Errorf("a worker needs the blob store that it shares with the projects; add: --blob-url s3://BUCKET (or file:///DIR)")
	case min(opts.Tasks, opts.Reproductions) < 0 || max(opts.Tasks, opts.Reproductions) > config.MaxJobs || opts.Tasks+opts.Reproductions == 0:
		return fault.Usage.Errorf("--concurrency and --reproductions go from 0 to %d, and one must be above 0", config.MaxJobs)
	case opts.Name != text.Line(opts.Name, 100):
		return fault.Usage.Errorf("--name must be one line of at most 100 characters")
	}
	if err := errors.Join(config.CheckBlobURL(opts.BlobURL), config.CheckQueue(opts.Queue)); err != nil {
		return fault.Usage.Errorf("%w", err)
	}
	if opts.Name == "" {
		host, err := os.Hostname()
		if err != nil {
			return err
		}
		opts.Name = fmt.Sprintf("%s-%d", host, os.Getpid())
	}
	if opts.Dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fault.Usage.Errorf("%w; name a directory with --dir", err)
		}
		opts.Dir = filepath.Join(cache, "belay", "worker")
	}
	var mu sync.Mutex
	opts.Account = func(choice agent.Config) agent.Config {
		mu.Lock()
		defer mu.Unlock()
		return settings.Agent(choice)
	}
	opts.Masker = settings.Masker()
	opts.Dir, err = filepath.Abs(opts.Dir)
	return err
}

// work serves until a signal, and then until the running jobs end or are handed over.
func (a *invocation) work(ctx context.Context, opts worker.Options, drain time.Duration) error {
	var mu sync.Mutex
	opts.Say = func(line string) {
		mu.Lock()
		defer mu.Unlock()
		a.err.line("%s %s", faint(time.Now().Format(time.DateTime)), text.Line(line, 2000))
	}
	opts.Ready = func(address string) {
		opts.Say(fmt.Sprintf("worker %s takes %s from the queue %s and %s at a time, from %s", opts.Name,
			text.Count(opts.Tasks, "task"), opts.Queue, text.Count(opts.Reproductions, "reproduction"), address))
	}
	var handOver context.CancelFunc
	opts.HandOver, handOver = context.WithCancel(context.Background())
	defer handOver()
	signals := make(chan os.Signal, 2)
	notifyOfStops(signals)
	defer signal.Stop(signals)
	go func() {
		<-signals
		opts.Say(fmt.Sprintf("draining: what is running may go on for %s; a second signal hands it over now", drain))
		select {
		case <-signals:
		case <-time.After(drain):
		}
		handOver()
	}()
	err := worker.Serve(ctx, opts)
	if err == nil {
		opts.Say("drained")
	}
	return err
}
