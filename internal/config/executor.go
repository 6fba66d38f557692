package config

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Executor says where agents and commands run.
type Executor struct {
	Kind task.Executor
	// AllowHost is false in strict mode.
	AllowHost        bool
	MaxReproductions int
}

// Isolates reports whether tasks run off the host when no --executor is given.
func (e Executor) Isolates() bool { return e.Kind != task.Host || !e.AllowHost }

func (c *Config) executorKeys() []Key {
	return []Key{
		{Name: ExecutorKind, Default: task.Host.String(), Help: "Where tasks run without --executor: " + strings.Join(task.Executors(), ", "),
			set: c.setExecutorKind},
		{Name: "executor.allow_host", Default: "true", Help: "If false, no agent, check or set-up command runs on the host",
			set: toggle(&c.Executor.AllowHost)},
		{Name: "max_concurrent_reproductions", Default: "2", Help: "How many reproductions may run at a time; more wait",
			set: number(&c.Executor.MaxReproductions, 1, MaxJobs, "")},
	}
}

func (c *Config) setExecutorKind(value string) (string, error) {
	err := c.Executor.Kind.UnmarshalText([]byte(value))
	return c.Executor.Kind.String(), err
}

// ExecutorKind names the setting that says where tasks run.
const ExecutorKind Name = "executor.kind"

// DefaultQueue is the fleet's queue of tasks, unless another is named.
const DefaultQueue = "belay"

// Fleet is the fleet's settings. Temporal's address comes from Temporal's own environment variables.
type Fleet struct {
	BlobURL string
	Queue   string
	// Heartbeat is how long a worker may be silent before another takes its job over.
	Heartbeat time.Duration
}

// leastHeartbeat leaves room for a few heartbeats, which come each second.
const leastHeartbeat = 2 * time.Second

func (c *Config) fleetKeys() []Key {
	return []Key{
		{Name: "fleet.blob_url", Help: "The blob store that the fleet's workers share: s3://BUCKET or file:///DIR", set: c.setBlobURL},
		{Name: "fleet.queue", Default: DefaultQueue, Help: "Temporal's task queue; reproductions go to NAME-reproduce", set: c.setQueue},
		{Name: "fleet.heartbeat_timeout", Default: "6s", Help: "How long a worker may be silent before another takes its work over",
			set: c.setHeartbeat},
	}
}

func (c *Config) setBlobURL(value string) (string, error) {
	c.Fleet.BlobURL = strings.TrimSpace(value)
	if c.Fleet.BlobURL == "" {
		return "", nil
	}
	return c.Fleet.BlobURL, CheckBlobURL(c.Fleet.BlobURL)
}

func (c *Config) setQueue(value string) (string, error) {
	c.Fleet.Queue = strings.TrimSpace(value)
	return c.Fleet.Queue, CheckQueue(c.Fleet.Queue)
}

func (c *Config) setHeartbeat(value string) (string, error) {
	spelling, err := duration(&c.Fleet.Heartbeat)(value)
	if err == nil && c.Fleet.Heartbeat < leastHeartbeat {
		err = fmt.Errorf("%q is too short for a busy worker; use %s or more", value, leastHeartbeat)
	}
	return spelling, err
}

var queueName = text.Pattern(`^\w[\w.-]*$`)

// CheckQueue refuses a name that a command line would have to quote.
func CheckQueue(name string) error {
	if len(name) > 200 || !queueName().MatchString(name) {
		return fmt.Errorf("%q is no name for a queue; use up to 200 letters, digits, dots and dashes", text.Line(name, 50))
	}
	return nil
}

// CheckBlobURL refuses a URL that names no blob store. Its error leaves out the value, which may hold a password.
func CheckBlobURL(value string) error {
	u, err := url.Parse(value)
	switch {
	case err != nil || u.Scheme != "file" && u.Scheme != "s3":
		return errors.New("a blob store is s3://BUCKET or file:///DIR")
	case u.User != nil:
		return errors.New("a blob store's URL holds no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead")
	case u.Scheme == "file" && (u.Host != "" || len(u.Path) < 2):
		return errors.New("a directory needs its whole path, after three slashes: file:///DIR")
	case u.Scheme == "s3" && (u.Host == "" || strings.Trim(u.Path, "/") != ""):
		return errors.New("a bucket is s3://BUCKET, and a part of one s3://BUCKET?prefix=DIR/")
	}
	return nil
}
