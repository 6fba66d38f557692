package settings

import (
	"cmp"
	"context"
	"io"

	"github.com/belay-run/belay/internal/sandbox/container"
	"github.com/belay-run/belay/internal/sandbox/image"
	"github.com/belay-run/belay/internal/sandbox/policy"
)

// BuildImage builds an image for the container executor, by default with the project's agent.
func (h Handler) BuildImage(ctx context.Context, recipe image.Recipe, progress io.Writer) (image.Built, error) {
	settings, err := h.ConfigForChange(ctx)
	if err != nil {
		return image.Built{}, err
	}
	rules, err := policy.LoadOr(h.Home.Dir.Sandbox(), settings.Team.Sandbox)
	if err == nil {
		_, recipe.Engine, err = container.Find(rules.Engine)
	}
	if err != nil {
		return image.Built{}, err
	}
	recipe.Provider = cmp.Or(recipe.Provider, settings.Provider)
	return image.Build(ctx, recipe, progress)
}
