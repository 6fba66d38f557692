// Package hub is belay's dashboard and HTTP API. Like the command line, it parses, calls and prints.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
)

const (
	// recoverEvery is how soon a dead run is noticed, and featureRounds how many of those rounds pass between looks at the features.
	recoverEvery  = time.Second
	featureRounds = 15
	maxBody       = 1 << 20
)

// Options say what a hub serves, and to whom.
type Options struct {
	Projects []*project.Project
	// Hosts are the names that it answers to, besides those of the loopback.
	Hosts   []string
	Version string
	// Warn is told what fails outside any request.
	Warn func(error)
}

// Hub is the dashboard and the API.
type Hub struct {
	Options
	// life ends with the server, and not with a request.
	life  context.Context
	sites []*site
	owner access.Secret
	mux   *router
	api   huma.API
	// parts has the templates that all pages share, and the dialogs.
	parts   *template.Template
	problem *template.Template

	streams     atomic.Int64
	reproducing sync.Map // of reproduction
	waiting     atomic.Int64
	feeds       sync.Map // of *feed, by a project's root
	trials      sync.Map // of *trial, by a project's root
	told        sync.Map // of the warnings given
	background  sync.WaitGroup
	requests    *prometheus.CounterVec
}

// site is a project, with its features.
type site struct {
	*project.Project
	key string
}

// New makes a hub, whose background work ends with ctx.
func New(ctx context.Context, opts Options) (*Hub, error) {
	h := &Hub{Options: opts, life: ctx, owner: access.NewSecret(), mux: newRouter(), requests: newRequestCounter()}
	for _, p := range opts.Projects {
		if slices.ContainsFunc(h.sites, func(s *site) bool { return s.Root() == p.Root() }) {
			continue
		}
		name := cmp.Or(task.Slug(filepath.Base(p.Root())), "project")
		key := name
		for n := 2; h.site(key) != nil; n++ {
			key = name + "-" + strconv.Itoa(n)
		}
		h.sites = append(h.sites, &site{p, key})
	}
	h.api = newAPI(h.mux, opts.Version)
	h.addProjectRoutes()
	h.addTaskRoutes()
	h.addReviewRoutes()
	h.addReproductionRoutes()
	h.addSavedRoutes()
	h.addHistoryRoutes()
	h.addAdminRoutes()
	h.addPlainRoutes()
	return h, h.addPages()
}

func (h *Hub) site(key string) *site {
	if i := slices.IndexFunc(h.sites, func(s *site) bool { return s.key == key }); i >= 0 {
		return h.sites[i]
	}
	return nil
}

// Link signs the owner in at base, until this hub ends.
func (h *Hub) Link(base string) string { return base + "/login?token=" + string(h.owner) }

// Routes lists the pattern of every route.
func (h *Hub) Routes() []string { return slices.Sorted(slices.Values(h.mux.patterns)) }

// Serve answers on listener until the hub's context ends. Runs go on.
func (h *Hub) Serve(listener net.Listener) error {
	server := &http.Server{
		Handler: h, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return h.life },
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	ctx, stop := context.WithCancel(h.life)
	h.background.Go(func() { h.watch(ctx) })
	defer h.background.Wait()
	defer stop()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	// A change that is under way finishes, and a reproduction clears its sandbox.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return server.Shutdown(grace)
}

// warnOnce is for a failure that every round or scrape would meet again.
func (h *Hub) warnOnce(err error) {
	if _, told := h.told.LoadOrStore(err.Error(), true); !told {
		h.Warn(err)
	}
}

// watch recovers dead runs.
func (h *Hub) watch(ctx context.Context) {
	steady := context.WithoutCancel(ctx)
	for round := 0; ctx.Err() == nil; round++ {
		for _, s := range h.sites {
			err := s.Status.Missing()
			if err == nil {
				err = s.Runs.Recover(steady)
			}
			if err == nil && round%featureRounds == 0 {
				err = recoverFeatures(steady, s.Project)
			}
			if err != nil {
				h.warnOnce(fmt.Errorf("%s: %w", s.key, err))
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(recoverEvery):
		}
	}
}

func recoverFeatures(ctx context.Context, p *project.Project) error {
	features, err := p.Features.List(ctx)
	for _, f := range features {
		if f.State != "" && f.State != app.Running {
			err = errors.Join(err, p.InFeature(ctx, f.Slug, func(own *project.Project) error { return own.Runs.Recover(ctx) }))
		}
	}
	return err
}
