package egress_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/sandbox/egress"
)

func TestAConnectionOverTheBoundWaitsForAnotherToEnd(t *testing.T) {
	in := start(t, &egress.Proxy{})
	ask := func(conn net.Conn) error {
		if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n"); err != nil {
			return err
		}
		_, err := bufio.NewReader(conn).ReadString('\n')
		return err
	}
	var held []net.Conn
	// yamux's readers spin while their session closes, which takes long with so many.
	t.Cleanup(func() {
		for _, conn := range held {
			must(t, conn.Close())
			_, err := io.Copy(io.Discard, conn)
			must(t, err)
		}
	})
	for i := range 1024 {
		held = append(held, in.open())
		must(t, ask(held[i]))
	}
	over := in.open()
	must(t, over.SetReadDeadline(time.Now().Add(300*time.Millisecond)))
	if ask(over) == nil {
		t.Fatal("a connection over the bound was answered")
	}
	must(t, errors.Join(held[0].Close(), over.SetReadDeadline(time.Now().Add(20*time.Second))))
	if status, err := bufio.NewReader(over).ReadString('\n'); !strings.Contains(status, "403") {
		t.Errorf("once there is room, the answer is %q (%v)", status, err)
	}
}
