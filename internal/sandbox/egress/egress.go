// Package egress is a sandbox's only way to the network: a proxy for the hosts
// on an allow-list, and a reverse proxy that adds the provider's key.
package egress

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

const (
	dialTimeout = 30 * time.Second
	maxRefused  = 20
	maxHeader   = 128 << 10
)

// Proxy serves one start of a sandbox.
type Proxy struct {
	Allow []policy.Host
	// Gateway has no upstream unless an agent with a provider is at work.
	Gateway agent.Gateway

	mu      sync.Mutex
	refused []policy.Host
}

// Refused lists the first hosts that were asked for and are not allowed.
func (p *Proxy) Refused() []policy.Host {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refused)
}

// Serve answers until the session is closed.
func (p *Proxy) Serve(session *yamux.Session) {
	server := &http.Server{Handler: p, ErrorLog: quiet(), ReadHeaderTimeout: time.Minute, MaxHeaderBytes: maxHeader}
	_ = server.Serve(bounded{session}) // It ends only with the sandbox.
}

func quiet() *log.Logger { return log.New(io.Discard, "", 0) }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect && !r.URL.IsAbs() || r.URL.Host == wire.Proxy {
		p.toProvider(w, r)
		return
	}
	host, err := policy.ParseHost(r.URL.Host)
	host.Port = cmp.Or(host.Port, usualPort(r.URL))
	switch {
	case err != nil:
		http.Error(w, "belay: "+err.Error(), http.StatusBadRequest)
	case !p.allows(host):
		http.Error(w, fmt.Sprintf("belay: the sandbox may not reach %s; only the user can allow that, in %s", host, policy.File), http.StatusForbidden)
	case r.Method == http.MethodConnect:
		tunnel(w, r, host)
	default:
		// The server is told the name that was allowed, whatever the header said.
		relay(w, r, func(pr *httputil.ProxyRequest) { pr.Out.Host = "" })
	}
}

func usualPort(u *url.URL) int {
	if u.Scheme == "https" {
		return 443
	}
	return 80
}

func (p *Proxy) allows(host policy.Host) bool {
	if slices.ContainsFunc(p.Allow, func(entry policy.Host) bool { return entry.Covers(host) }) {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.refused) < maxRefused && !slices.ContainsFunc(p.refused, func(h policy.Host) bool { return h.String() == host.String() }) {
		p.refused = append(p.refused, host)
	}
	return false
}

func (p *Proxy) toProvider(w http.ResponseWriter, r *http.Request) {
	clean := path.Clean("/" + r.URL.Path)
	if p.Gateway.Upstream == nil || !p.Gateway.Serves(r.Method, clean) {
		why := fmt.Sprintf("belay: only the agent's own requests for a model reach its provider, and %s %q is not one", r.Method, clean)
		http.Error(w, why, http.StatusForbidden)
		return
	}
	credentials, err := p.Gateway.Credentials()
	if err != nil {
		http.Error(w, "belay: "+err.Error(), http.StatusUnauthorized)
		return
	}
	relay(w, r, func(pr *httputil.ProxyRequest) {
		// The provider gets the path that was checked, since it might read the original one differently.
		pr.Out.URL.Path, pr.Out.URL.RawPath = clean, ""
		pr.SetURL(p.Gateway.Upstream)
		pr.Out.Header.Del("Authorization")
		pr.Out.Header.Del("X-Api-Key")
		maps.Copy(pr.Out.Header, credentials)
	})
}

func relay(w http.ResponseWriter, r *http.Request, rewrite func(*httputil.ProxyRequest)) {
	// Otherwise the answer's first bytes close a request that is still being passed on, which breaks the answer off.
	_ = http.NewResponseController(w).EnableFullDuplex() // Serve speaks HTTP/1, where it never fails.
	(&httputil.ReverseProxy{Rewrite: rewrite, FlushInterval: -1, ErrorLog: quiet(), ErrorHandler: unreachable}).ServeHTTP(w, r)
}

func unreachable(w http.ResponseWriter, _ *http.Request, err error) {
	http.Error(w, "belay: "+err.Error(), http.StatusBadGateway)
}

func tunnel(w http.ResponseWriter, r *http.Request, host policy.Host) {
	server, err := dial(r.Context(), host.Address())
	if err != nil {
		unreachable(w, r, err)
		return
	}
	client, ahead, err := http.NewResponseController(w).Hijack()
	if err != nil {
		unreachable(w, r, errors.Join(err, server.Close()))
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n") // A client that is gone ends Join.
	wire.Join(wire.Buffered{Reader: ahead, WriteCloser: client}, server)
}

// dial goes through the machine's own proxy, if it has one for that address.
func dial(ctx context.Context, address string) (io.ReadWriteCloser, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	outer, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: address}})
	if err != nil {
		return nil, err
	} else if outer == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	if outer.Scheme != "http" {
		return nil, fmt.Errorf("HTTPS_PROXY names a %s proxy, and a sandbox can only use one at http://", outer.Scheme)
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(outer.Hostname(), cmp.Or(outer.Port(), strconv.Itoa(usualPort(outer)))))
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	if password, ok := outer.User.Password(); ok {
		header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(outer.User.Username()+":"+password)))
	}
	return wire.Tunnel(conn, address, header)
}

// maxStreams bounds the connections, and so the memory and descriptors, that a sandbox holds in the coordinator.
const maxStreams = 1024

// bounded makes a new connection wait while there are too many. The session also counts
// half-closed streams, and refuses any beyond its own short queue.
type bounded struct{ *yamux.Session }

func (b bounded) Accept() (net.Conn, error) {
	stream, err := b.Session.Accept()
	if err != nil {
		return nil, err
	}
	for b.NumStreams() > maxStreams && !b.IsClosed() {
		time.Sleep(20 * time.Millisecond)
	}
	return stream, nil
}
