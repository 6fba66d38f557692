// Package ports gives each task a range of TCP ports that nothing else on the machine uses.
package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
)

// The ranges lie below those that Linux and macOS give to outgoing connections.
const (
	lowest, highest = 20_000, 29_999
	// size is how many ports a task gets. belay listens on the one after them, which keeps any other belay from taking the range.
	size = 19
)

// Range is named by its first port. The zero value stands for the lowest range, where none was reserved.
type Range int

func (r Range) first() int { return max(int(r), lowest) }

func (r Range) String() string { return fmt.Sprintf("%d-%d", r.first(), r.first()+size-1) }

// Env is the variables that tell a process of the range.
func (r Range) Env() []string {
	return []string{"BELAY_PORT=" + strconv.Itoa(r.first()), "BELAY_PORTS=" + r.String()}
}

// Reserve finds a free range, and holds it until release is called or belay ends.
func Reserve(ctx context.Context) (_ Range, release func() error, err error) {
	for first := lowest; first+size <= highest; first += size + 1 {
		var lock net.Listener
		if lock, err = listen(ctx, first+size); err != nil {
			continue
		}
		if err = allFree(ctx, first); err == nil {
			return Range(first), lock.Close, nil
		}
		err = errors.Join(err, lock.Close())
	}
	return 0, func() error { return nil }, fmt.Errorf("no range of ports is free: %w", err)
}

func allFree(ctx context.Context, first int) error {
	for port := first; port < first+size; port++ {
		listener, err := listen(ctx, port)
		if err == nil {
			err = listener.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func listen(ctx context.Context, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
}
