package wire

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
)

// Tunnel asks the HTTP proxy at the other end of conn for a connection to address.
func Tunnel(conn io.ReadWriteCloser, address string, header http.Header) (io.ReadWriteCloser, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: header}
	if err := request.Write(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	buffered := bufio.NewReader(conn)
	answer, err := http.ReadResponse(buffered, request) //nolint:bodyclose // Its body is the tunnel.
	if err == nil && answer.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered %s", answer.Status)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return Buffered{buffered, conn}, nil
}

// Buffered is a connection of which something has been read ahead.
type Buffered struct {
	io.Reader
	io.WriteCloser
}

// CloseWrite ends only this side's writing, where the connection can do that.
func (b Buffered) CloseWrite() error {
	if half, ok := b.WriteCloser.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return b.Close()
}

// Join copies between two connections, and closes both once each has nothing more to say.
func Join(a, b io.ReadWriteCloser) {
	// A failure shows at both ends, as a connection that is closed.
	copyAll := func(to, from io.ReadWriteCloser) {
		_, _ = io.Copy(to, from)
		_ = Buffered{WriteCloser: to}.CloseWrite()
	}
	var copies sync.WaitGroup
	copies.Go(func() { copyAll(a, b) })
	copyAll(b, a)
	copies.Wait()
	_, _ = a.Close(), b.Close()
}
