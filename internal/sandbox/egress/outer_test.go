package egress_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/belay-run/belay/internal/sandbox/egress"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// TestMain gives the machine a proxy of its own, before net/http reads that setting once and for all.
// It stands for every host but loopback, so no test looks a name up.
func TestMain(m *testing.M) {
	outer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		said := fmt.Sprintf("outer: %s %s %s\n", r.Method, r.RequestURI, r.Header.Get("Proxy-Authorization"))
		if r.Method != http.MethodConnect || r.Host == "barred.example.invalid:443" {
			http.Error(w, said, http.StatusTeapot)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"+said) // The client sees any failure.
			n, _ := io.Copy(io.Discard, conn)
			_, _ = fmt.Fprint(conn, n)
			_ = conn.Close()
		}
	}))
	defer outer.Close()
	address := "http://user:word@" + outer.Listener.Addr().String()
	if err := errors.Join(os.Setenv("HTTP_PROXY", address), os.Setenv("HTTPS_PROXY", address), os.Unsetenv("NO_PROXY"), os.Unsetenv("no_proxy")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

const login = " Basic dXNlcjp3b3Jk\n"

func TestNamesAndPortsOfTheAllowList(t *testing.T) {
	in := start(t, &egress.Proxy{Allow: hosts(t, "*.example.invalid", "plain.invalid:80")})
	in.ask("GET", "http://A.example.invalid/x", http.StatusTeapot, "outer: GET http://A.example.invalid/x"+login)
	in.ask("GET", "http://plain.invalid/", http.StatusTeapot, "outer: GET")
	in.ask("CONNECT", "barred.example.invalid:443", 502, "418")
	for _, target := range []string{"http://example.invalid/", "http://myexample.invalid/", "http://a.example.invalid:8080/", "https://plain.invalid/", "http://plain.invalid@other.invalid/"} {
		in.ask("GET", target, 403, "may not reach")
	}
	for _, address := range []string{"a.example.invalid:22", "plain.invalid:443"} {
		in.ask("CONNECT", address, 403, "may not reach")
	}
}

func TestATunnelGoesThroughTheMachinesProxy(t *testing.T) {
	tunnel, err := wire.Tunnel(start(t, &egress.Proxy{Allow: hosts(t, "*.example.invalid")}).open(), "a.example.invalid:443", nil)
	must(t, err)
	answer := bufio.NewReader(tunnel)
	first, err := answer.ReadString('\n')
	must(t, err)
	_, err = io.WriteString(tunnel, "hello")
	must(t, errors.Join(err, tunnel.Close()))
	if rest, err := io.ReadAll(answer); err != nil || first+string(rest) != "outer: CONNECT a.example.invalid:443"+login+"5" {
		t.Errorf("the tunnel gives %q, then %q (%v)", first, rest, err)
	}
}
