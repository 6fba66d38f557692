package hub

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/project"
)

func newRequestCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "belay_http_requests_total", Help: "Requests that the hub has answered."},
		[]string{"code", "method"})
}

// metrics covers the projects that the token is for and their features, as they are now.
func (h *Hub) metrics(w http.ResponseWriter, r *http.Request) {
	ctx, registry := r.Context(), prometheus.NewRegistry()
	registry.MustRegister(h.requests)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "belay", Name: name, Help: help}, labels)
		registry.MustRegister(vec)
		return vec
	}
	gauge("streams", "Open streams of live pages.").WithLabelValues().Set(float64(h.streams.Load()))
	up := gauge("up", "1 if the project could be read.", "project")
	tasks := gauge("tasks", "Tasks, by status.", "project", "status")
	state := gauge("state", "1 for the state that the project is in.", "project", "state")
	decisions := gauge("open_decisions", "Decisions that wait for a person.", "project")
	spent := gauge("cost_usd", "All that the providers have reported.", "project")
	measure := func(key string, p *project.Project) error {
		status, err := p.Status.Status(ctx)
		usage, usageErr := p.Status.Spent(ctx)
		if err = errors.Join(err, usageErr); err != nil {
			return err
		}
		for name, n := range status.Tasks {
			tasks.WithLabelValues(key, string(name)).Set(float64(n))
		}
		for _, name := range []app.State{app.Idle, app.Running, app.Paused} {
			state.WithLabelValues(key, string(name)).Set(0)
		}
		state.WithLabelValues(key, string(status.State)).Set(1)
		decisions.WithLabelValues(key).Set(float64(status.OpenDecisions))
		spent.WithLabelValues(key).Set(usage.Dollars())
		return nil
	}
	report := func(key string, err error) {
		up.WithLabelValues(key).Set(1)
		if err != nil {
			up.WithLabelValues(key).Set(0)
			h.warnOnce(fmt.Errorf("%s: %w", key, err))
		}
	}
	for _, g := range visitOf(ctx).grants {
		if err := g.Status.Missing(); err != nil {
			report(g.key, err)
			continue
		}
		features, err := g.Features.List(ctx)
		report(g.key, errors.Join(err, measure(g.key, g.Project)))
		for _, f := range features {
			key := g.key + "/" + f.Slug
			report(key, g.InFeature(ctx, f.Slug, func(own *project.Project) error { return measure(key, own) }))
		}
	}
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}
