package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/hub"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

// serving is where and how a hub listens.
type serving struct {
	addr, cert, key string
	hosts           []string
	plain           bool
}

func (a *invocation) uiCommand() *cobra.Command {
	var how serving
	cmd := &cobra.Command{
		Use: "ui [PROJECT...]", Short: "Serve the dashboard and the HTTP API",
		Long: "Serve the dashboard and the HTTP API, for this project or those named, with their features.\n" +
			"The link that it prints signs you in as the owner. Runs go on when it ends.",
		RunE: func(cmd *cobra.Command, dirs []string) error {
			return a.serve(cmd, how, a.projectDirs(dirs))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&how.addr, "addr", "127.0.0.1:7380", "listen on `HOST:PORT`; port 0 takes a free one")
	flags.StringSliceVar(&how.hosts, "host", nil, "also answer to this `NAME`; may be repeated")
	flags.StringVar(&how.cert, "tls-cert", "", "serve HTTPS with the certificate in `FILE`")
	flags.StringVar(&how.key, "tls-key", "", "the `FILE` with the private key of --tls-cert")
	flags.BoolVar(&how.plain, "behind-proxy", false, "allow plain HTTP beyond the loopback, since a proxy adds TLS")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// projectDirs are those that the arguments name, or else the present one.
func (a *invocation) projectDirs(args []string) (dirs []string) {
	if len(args) == 0 {
		return []string{a.dir}
	}
	for _, dir := range args {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(a.dir, dir)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

// listen returns the address that a browser opens, and adds the address's own name to the hosts.
func (s *serving) listen(ctx context.Context) (listener net.Listener, base string, err error) {
	host, _, err := net.SplitHostPort(s.addr)
	if err != nil {
		return nil, "", fault.Usage.Errorf("--addr takes HOST:PORT, as in 127.0.0.1:7380: %w", err)
	}
	if !isLoopback(host) && s.cert == "" && !s.plain {
		return nil, "", fault.Usage.Errorf("beyond the loopback, tokens would travel in the clear; add --tls-cert and --tls-key, or --behind-proxy")
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, Certificates: make([]tls.Certificate, 1)}
	if s.cert != "" {
		if secure.Certificates[0], err = tls.LoadX509KeyPair(s.cert, s.key); err != nil {
			return nil, "", fault.Usage.Errorf("read the certificate and its key: %w", err)
		}
	}
	if listener, err = (&net.ListenConfig{}).Listen(ctx, "tcp", s.addr); err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --addr", err)
	}
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		s.hosts = append(s.hosts, host)
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	address := net.JoinHostPort(append(s.hosts, "localhost")[0], port)
	if s.cert != "" {
		return tls.NewListener(listener, secure), "https://" + address, err
	}
	return listener, "http://" + address, err
}

func (a *invocation) serve(cmd *cobra.Command, how serving, dirs []string) (err error) {
	ctx := cmd.Context()
	opts := hub.Options{Version: cmd.Root().Version, Warn: func(err error) { a.err.warnings(err.Error()) }}
	defer func() {
		for _, p := range opts.Projects {
			err = errors.Join(err, p.Close())
		}
	}()
	for _, dir := range dirs {
		p, err := project.Open(ctx, dir, a.by())
		if err != nil {
			return err
		}
		opts.Projects = append(opts.Projects, p)
		// This also refuses a task, which must not become its own project's owner.
		if err := p.Runs.Recover(ctx); err != nil {
			return err
		}
	}
	listener, base, err := how.listen(ctx)
	if err != nil {
		return err
	}
	opts.Hosts = how.hosts
	h, err := hub.New(ctx, opts)
	if err == nil {
		err = show(a, struct {
			URL  string `json:"url"`
			Link string `json:"link"`
		}{base, h.Link(base)}, func() {
			a.out.line("Serving %s. This link signs you in as the owner, so keep it to yourself:", text.Count(len(dirs), "project"))
			a.out.verbatim("\n  " + strong(h.Link(base)) + "\n")
			a.out.line("Ctrl-C ends the hub, and no run.")
		})
	}
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	return h.Serve(listener)
}
