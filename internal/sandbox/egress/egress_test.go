package egress_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/sandbox/egress"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

const key = "the-real-key"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server answers with what it was asked.
type server struct {
	*httptest.Server
	asked atomic.Int32
}

func serve(t *testing.T) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.asked.Add(1)
		if to := r.URL.Query().Get("redirect"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		_, _ = fmt.Fprintf(w, "%s %s%s %q %q", r.Method, r.Host, r.RequestURI, r.Header["Authorization"], r.Header["X-Api-Key"])
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) address() string { return s.Listener.Addr().String() }

func hosts(t *testing.T, entries ...string) (hosts []policy.Host) {
	for _, entry := range entries {
		host, err := policy.ParseHost(entry)
		must(t, err)
		hosts = append(hosts, host)
	}
	return hosts
}

func gateway(t *testing.T, upstream string) agent.Gateway {
	u, err := url.Parse(upstream)
	must(t, err)
	return agent.Gateway{Upstream: u, Routes: agent.MessagesRoutes("/v1"), Credentials: agent.Fixed(http.Header{"X-Api-Key": {key}})}
}

// inside is the far end of a sandbox's link, on which each connection leads to the proxy.
type inside struct {
	t    *testing.T
	dial func() (net.Conn, error)
}

func start(t *testing.T, p *egress.Proxy) inside {
	left, right := net.Pipe()
	coordinator, err := wire.Multiplex(left, true)
	must(t, err)
	guest, err := wire.Multiplex(right, false)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(coordinator.Close(), guest.Close())) })
	go p.Serve(coordinator)
	return inside{t, guest.Open}
}

func (in inside) open() net.Conn {
	conn, err := in.dial()
	must(in.t, err)
	must(in.t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	return conn
}

// ask sends a request with the agent's stand-in key, and checks the status and a part of the answer.
func (in inside) ask(method, target string, status int, want string) {
	in.t.Helper()
	conn := in.open()
	_, err := fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: other.invalid\r\nAuthorization: stand-in\r\n\r\n", method, target)
	must(in.t, err)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(in.t, err)
	body, err := io.ReadAll(answer.Body)
	must(in.t, errors.Join(err, answer.Body.Close(), conn.Close()))
	if answer.StatusCode != status || !strings.Contains(string(body), want) {
		in.t.Errorf("%s %s gives %s: %s\nwant %d: %s", method, target, answer.Status, body, status, want)
	}
}

func TestOnlyAllowedHostsAreReached(t *testing.T) {
	allowed, other := serve(t), serve(t)
	p := &egress.Proxy{Allow: hosts(t, allowed.URL)}
	in := start(t, p)
	in.ask("PUT", allowed.URL+"/a%2Fb?c=d", 200, "PUT "+allowed.address()+"/a%2Fb?c=d")
	in.ask("GET", allowed.URL+"/?redirect="+other.URL, 302, other.URL)
	in.ask("GET", other.URL+"/", 403, policy.File)
	in.ask("CONNECT", other.address(), 403, "may not reach localhost:")
	in.ask("CONNECT", "localhost:0", 400, "port")
	if got, want := fmt.Sprint(p.Refused()), fmt.Sprint(hosts(t, other.URL)); got != want || other.asked.Load() > 0 {
		t.Errorf("refused %s, want %s; that server got %d requests", got, want, other.asked.Load())
	}

	allowed.Close()
	in.ask("GET", allowed.URL+"/", 502, "refused")
	in.ask("CONNECT", allowed.address(), 502, "refused")
}

func TestTheRefusedHostsAreBounded(t *testing.T) {
	p := &egress.Proxy{}
	in := start(t, p)
	for n := range 30 {
		in.ask("CONNECT", fmt.Sprintf("h%d.invalid:443", n), 403, "may not reach")
	}
	if got := p.Refused(); len(got) != 20 || got[0].String() != "h0.invalid" {
		t.Errorf("refused %s, want the first 20", got)
	}
}

func TestTheKeyGoesOnlyToTheProvider(t *testing.T) {
	provider, allowed := serve(t), serve(t)
	p := &egress.Proxy{Allow: hosts(t, allowed.URL), Gateway: gateway(t, provider.URL+"/base?version=1")}
	in := start(t, p)
	withKey := "POST " + provider.address() + `/base/v1/messages?version=1&beta=true [] ["` + key + `"]`
	in.ask("POST", "/v1/messages?beta=true", 200, withKey)
	in.ask("POST", "http://"+wire.Proxy+"/v1/messages?beta=true", 200, withKey)
	in.ask("POST", allowed.URL+"/v1/messages", 200, `["stand-in"] []`)
	in.ask("GET", "/v1/models?redirect="+allowed.URL, 302, allowed.URL)
	in.ask("GET", provider.URL+"/", 403, "may not reach")
	for _, method := range []string{"TRACE", "DELETE", "PUT"} {
		in.ask(method, "/v1/messages", 403, "only the agent's own requests")
	}
	in.ask("CONNECT", wire.Proxy, 403, "only the agent's own requests")
	if provider.asked.Load() != 3 || allowed.asked.Load() != 1 {
		t.Errorf("the provider got %d requests and the allowed host %d, want 3 and 1", provider.asked.Load(), allowed.asked.Load())
	}
	start(t, &egress.Proxy{}).ask("POST", "/v1/messages", 403, "only the agent's own requests")
}

func TestTheKeyIsFetchedForEachRequest(t *testing.T) {
	provider := serve(t)
	p := &egress.Proxy{Gateway: gateway(t, provider.URL)}
	var calls atomic.Int32
	p.Gateway.Credentials = func() (http.Header, error) {
		if n := calls.Add(1); n < 3 {
			return http.Header{"Authorization": {fmt.Sprint("Bearer ", n)}}, nil
		}
		return nil, errors.New("the login has expired")
	}
	in := start(t, p)
	in.ask("GET", "/v1/models", 200, `["Bearer 1"] []`)
	in.ask("GET", "/v1/models", 200, `["Bearer 2"] []`)
	in.ask("GET", "/v1/models", 401, "the login has expired")
}

// The server answers each line before it gets the next, so any buffering on the way stops both.
func TestBothDirectionsStream(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		err := control.EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); err == nil && lines.Scan(); {
			_, err = fmt.Fprintln(w, lines.Text())
			err = errors.Join(err, control.Flush())
		}
	}))
	t.Cleanup(echo.Close)
	in := start(t, &egress.Proxy{Allow: hosts(t, echo.URL), Gateway: gateway(t, echo.URL)})
	for _, target := range []string{"/v1/messages", echo.URL + "/"} {
		conn := in.open()
		_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none\n\r\n", target)
		must(t, err)
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		first := make([]byte, 4)
		_, err = io.ReadFull(answer.Body, first)
		must(t, err)
		_, err = io.WriteString(conn, "4\r\ntwo\n\r\n0\r\n\r\n")
		must(t, err)
		rest, err := io.ReadAll(answer.Body)
		if must(t, errors.Join(err, answer.Body.Close())); string(first)+string(rest) != "one\ntwo\n" {
			t.Errorf("%s answers %q, then %q", target, first, rest)
		}
	}
}

func TestATunnelCarriesTheAnswerAfterTheClientHasFinished(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			n, _ := io.Copy(io.Discard, conn) // The client sees any failure.
			_, _ = fmt.Fprint(conn, n)
			_ = conn.Close()
		}
	}()
	address := listener.Addr().String()
	tunnel, err := wire.Tunnel(start(t, &egress.Proxy{Allow: hosts(t, address)}).open(), address, nil)
	must(t, err)
	_, err = tunnel.Write(make([]byte, 1e6))
	must(t, errors.Join(err, tunnel.Close()))
	if got, err := io.ReadAll(tunnel); err != nil || string(got) != "1000000" {
		t.Errorf("the server counted %q (%v)", got, err)
	}
}
