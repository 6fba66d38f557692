package hub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/text"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// ServeHTTP checks a request's host, origin, token and permission, in that order.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	promhttp.InstrumentHandlerCounter(h.requests, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := takeBody(w, r)
		if err == nil {
			err = h.admit(w, r)
		}
		if err != nil {
			h.fail(w, r, err)
		}
	})).ServeHTTP(w, r)
}

// takeBody reads the whole body, within limits of size and time. The response has no deadline, since a reproduction takes long.
func takeBody(w http.ResponseWriter, r *http.Request) error {
	const timeout = 30 * time.Second
	if r.ContentLength == 0 {
		return nil
	}
	control := http.NewResponseController(w)
	if err := control.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return huma.NewError(http.StatusRequestEntityTooLarge, "a request holds at most 1 MiB")
	} else if err != nil {
		return huma.NewError(http.StatusBadRequest, "the request's body did not arrive whole within "+timeout.String())
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return control.SetReadDeadline(time.Time{})
}

func (h *Hub) admit(w http.ResponseWriter, r *http.Request) error {
	_, pattern := h.mux.Handler(r)
	if name := (&url.URL{Host: r.Host}).Hostname(); pattern != "GET /healthz" && !h.answersTo(name) {
		host := text.ShellWord(text.Line(name, 255))
		return huma.NewError(http.StatusForbidden, "this hub does not answer to that name; start it with: belay ui --host "+host)
	}
	if err := http.NewCrossOriginProtection().Check(r); err != nil {
		return huma.NewError(http.StatusForbidden, "a page of another origin cannot make changes here")
	}
	needs := h.mux.needs[pattern]
	if needs == access.Public {
		h.mux.ServeHTTP(w, r)
		return nil
	}
	v := &visit{secret: secretOf(r), seen: seen.Version(strings.Trim(r.Header.Get("If-Match"), `"*`))}
	var err error
	if v.grants, err = h.grantsOf(r.Context(), v.secret); err != nil {
		return err
	} else if pattern == "" {
		return h.mux.refuse(w, r)
	}
	changes := r.Method != http.MethodGet && r.Method != http.MethodHead
	if changes && len(v.grants) > 1 && r.URL.Query().Get("project") == "" {
		return huma.NewError(http.StatusBadRequest, "this hub serves several projects, so a change needs ?project=KEY; see /api/projects")
	}
	v.name = cmp.Or(r.URL.Query().Get("project"), v.grants[0].key)
	key, feature, inFeature := strings.Cut(v.name, "/")
	i := slices.IndexFunc(v.grants, func(g grant) bool { return g.key == key })
	switch {
	case i < 0 && h.site(key) != nil:
		return huma.NewError(http.StatusForbidden, "this token is for another project")
	case i < 0:
		return huma.NewError(http.StatusNotFound, "this hub serves no such project")
	case !v.grants[i].role.May(needs):
		return huma.NewError(http.StatusForbidden,
			fmt.Sprintf("this needs the permission %s, which the role %s lacks", cmp.Or(needs, "of nobody"), v.grants[i].role))
	}
	v.grant = v.grants[i]
	ofAll := slices.Contains([]string{"GET /metrics", "GET /api/projects", "GET /api/needs", "GET /api/openapi.json"}, pattern)
	if err := v.Status.Missing(); err != nil && !ofAll {
		return gone{huma.NewError(http.StatusGone, err.Error()), slices.Delete(v.grants, i, i+1)}
	}
	serve := func(p *project.Project) error {
		v.project = p.As(v.actor())
		if changes {
			v.project = v.project.For(app.Request{Seen: v.seen, Key: r.Header.Get("Idempotency-Key")})
		}
		v.ctx = context.WithValue(r.Context(), visitKey{}, v)
		h.mux.ServeHTTP(w, r.WithContext(v.ctx))
		return nil
	}
	if inFeature {
		return v.InFeature(r.Context(), feature, serve)
	}
	return serve(v.Project)
}

// answersTo guards against DNS rebinding: it accepts only the loopback and the names given with --host.
func (h *Hub) answersTo(name string) bool {
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback() ||
		slices.ContainsFunc(h.Hosts, func(host string) bool { return strings.EqualFold(host, name) })
}

// grantsOf returns at least one grant, or an error.
func (h *Hub) grantsOf(ctx context.Context, secret access.Secret) (grants []grant, err error) {
	owner := subtle.ConstantTimeCompare(secret.Hash(), h.owner.Hash()) == 1
	for _, s := range h.sites {
		if owner {
			grants = append(grants, grant{s, access.Admin, "the owner"})
		} else if secret != "" {
			token, lookErr := s.Tokens.For(ctx, secret)
			err = errors.Join(err, lookErr)
			if token != nil && lookErr == nil && token.Expired() {
				return nil, huma.NewError(http.StatusUnauthorized, "this token has expired; ask an admin for a new one")
			} else if token != nil && lookErr == nil {
				grants = append(grants, grant{s, token.Role, cmp.Or(token.Name, fmt.Sprintf("token %d", token.ID))})
			}
		}
	}
	if len(grants) > 0 {
		return grants, nil
	} else if err != nil {
		// The caller is unknown, so the cause is the owner's to read.
		h.Warn(err)
		return nil, huma.NewError(http.StatusServiceUnavailable, "the tokens cannot be read; see the hub's output")
	}
	if secret != "" {
		return nil, huma.NewError(http.StatusUnauthorized, "this token is not known here; it was revoked, or is the link of a hub that has ended")
	}
	return nil, huma.NewError(http.StatusUnauthorized, "this needs a token; "+
		"open the link that belay ui printed, or make one with: belay token create --role viewer")
}

// secretOf reads only the header. A browser would send a cookie to every port of the host, an agent's development server too.
func secretOf(r *http.Request) access.Secret {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return access.Secret(strings.TrimSpace(token))
	}
	return ""
}
