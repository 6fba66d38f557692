package egress

import (
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// maxStreams bounds the connections, and so the memory and descriptors, that a sandbox holds in the coordinator.
const maxStreams = 1024

// bounded lets a connection wait while there are too many. The session counts those that
// only one side has closed, and refuses any beyond its own short queue.
type bounded struct{ *yamux.Session }

func (b bounded) Accept() (net.Conn, error) {
	stream, err := b.Session.Accept()
	for err == nil && b.NumStreams() > maxStreams && !b.IsClosed() {
		time.Sleep(20 * time.Millisecond)
	}
	return stream, err
}
