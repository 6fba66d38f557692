package guest

import (
	"io"
	"net"
	"strconv"

	"github.com/hashicorp/yamux"

	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// forward leads connections to the coordinator's proxy: those to its own
// address, and those to the allowed ports of the host, for which no client would use a proxy.
func forward(session *yamux.Session, ports []int) error {
	err := listen(session, wire.Proxy, "")
	for i := 0; i < len(ports) && err == nil; i++ {
		err = listen(session, "127.0.0.1:"+strconv.Itoa(ports[i]), policy.Host{Name: policy.Loopback, Port: ports[i]}.Address())
	}
	return err
}

func listen(session *yamux.Session, address, tunnelTo string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				if out, err := dial(session, tunnelTo); err == nil {
					wire.Join(client, out)
				} else {
					_ = client.Close() // That is how the client learns of it.
				}
			}()
		}
	}()
	return nil
}

func dial(session *yamux.Session, tunnelTo string) (io.ReadWriteCloser, error) {
	stream, err := session.Open()
	if err != nil || tunnelTo == "" {
		return stream, err
	}
	return wire.Tunnel(stream, tunnelTo, nil)
}
