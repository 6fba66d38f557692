package hub

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay-run/belay/internal/project"
)

func newRequestCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "belay_http_requests_total", Help: "Requests that the hub has answered."}, []string{"code", "method"})
}

// metrics covers the projects that the token is for, as they are now.
func (h *Hub) metrics(w http.ResponseWriter, r *http.Request) {
	registry := prometheus.NewRegistry()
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
	for _, g := range visitOf(r.Context()).grants {
		status, err := g.Status(r.Context())
		cost, costErr := g.Cost(r.Context(), 0)
		if err = errors.Join(err, costErr); err != nil {
			up.WithLabelValues(g.key).Set(0)
			h.Warn(fmt.Errorf("%s: %w", g.key, err))
			continue
		}
		up.WithLabelValues(g.key).Set(1)
		for name, n := range status.Tasks {
			tasks.WithLabelValues(g.key, string(name)).Set(float64(n))
		}
		for _, name := range []project.State{project.Idle, project.Running, project.Paused} {
			state.WithLabelValues(g.key, string(name)).Set(0)
		}
		state.WithLabelValues(g.key, string(status.State)).Set(1)
		decisions.WithLabelValues(g.key).Set(float64(status.OpenDecisions))
		spent.WithLabelValues(g.key).Set(cost.Total.Dollars())
	}
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}
