package servers

import (
	"math/rand/v2"
	"net"
	"testing"
)

// A program that listens on port 0 gets a port from 32,768 up. Reserved ports lie below that, so it cannot take one.
const firstPort, portCount = 20_000, 10_000

// ReservePort returns a TCP port on loopback that no other test gets before this one ends, even while no server listens on it.
// To reserve it, the test holds the UDP port of the same number, which a test in any other process then fails to open.
func ReservePort(t testing.TB) int {
	t.Helper()
	loopback := net.IPv4(127, 0, 0, 1)
	for _, offset := range rand.Perm(portCount) {
		port := firstPort + offset
		reservation, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopback, Port: port})
		if err != nil {
			continue
		}
		t.Cleanup(func() {
			if err := reservation.Close(); err != nil {
				t.Error(err)
			}
		})
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback, Port: port}); err == nil {
			if err := listener.Close(); err != nil {
				t.Fatal(err)
			}
			return port
		}
	}
	t.Fatal("no port on loopback is free")
	return 0
}
