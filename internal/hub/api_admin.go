package hub

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/app/tokens"
	"github.com/belay-run/belay/internal/config"
)

type options struct {
	Committed *bool `json:"committed,omitempty"`
	Pushed    *bool `json:"pushed,omitempty" doc:"Turns committed on too, and is remembered while that is off"`
}

type gateChange struct {
	Enabled      *bool   `json:"enabled,omitempty"`
	Provider     *string `json:"provider,omitempty" doc:"Empty for the project's own"`
	Model        *string `json:"model,omitempty"`
	Effort       *string `json:"effort,omitempty"`
	Command      *string `json:"command,omitempty"`
	Mode         *string `json:"mode,omitempty" enum:"fix,block,advisory"`
	MaxFixRounds *int    `json:"max_fix_rounds,omitempty"`
	Instructions *string `json:"instructions,omitempty"`
}

func (g gateChange) values() map[config.Name]string {
	values := map[config.Name]string{}
	for name, value := range map[config.Name]*string{
		config.ReviewProvider: g.Provider, config.ReviewModel: g.Model, config.ReviewEffort: g.Effort,
		config.ReviewCommand: g.Command, config.ReviewMode: g.Mode, config.ReviewInstructions: g.Instructions,
	} {
		if value != nil {
			values[name] = *value
		}
	}
	if g.Enabled != nil {
		values[config.ReviewEnabled] = strconv.FormatBool(*g.Enabled)
	}
	if g.MaxFixRounds != nil {
		values[config.ReviewFixRounds] = strconv.Itoa(*g.MaxFixRounds)
	}
	return values
}

// setting is a JSON string, number or boolean, as the words that belay config set would take.
type setting string

func (setting) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}, {Type: huma.TypeBoolean}}}
}

func (s *setting) UnmarshalJSON(data []byte) error {
	*s = setting(data)
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(s))
	}
	return nil
}

type tokenRequest struct {
	Name string       `json:"name,omitempty"`
	Role access.Role  `json:"role" enum:"viewer,operator,admin"`
	Days *access.Days `json:"expires_in_days,omitempty" minimum:"0" doc:"90 unless given; with 0 it never expires"`
}

type reviewerRequest struct {
	Name         string         `json:"name"`
	Provider     agent.Provider `json:"provider,omitempty" doc:"Without one, the project's own"`
	Model        string         `json:"model,omitempty"`
	Effort       string         `json:"effort,omitempty"`
	Command      string         `json:"command,omitempty"`
	Instructions string         `json:"instructions,omitempty"`
	Paths        []string       `json:"paths,omitempty" doc:"It is asked only about changes that touch these globs"`
}

func valuesOf(settings *config.Config, err error) ([]config.Value, error) {
	if err != nil {
		return nil, err
	}
	return settings.Values(), nil
}

func gateOf(settings *config.Config, err error) (config.Review, error) {
	if err != nil {
		return config.Review{}, err
	}
	return settings.Review, nil
}

func (h *Hub) addAdminRoutes() {
	route(h, "GET /api/settings", access.SettingsChange, "List the settings, without keys", func(v *visit, _ *none) ([]config.Value, error) {
		return valuesOf(v.project.Config(v.ctx))
	})
	route(h, "PATCH /api/settings", access.SettingsChange, "Change settings; an empty value unsets one",
		func(v *visit, in *struct{ Body map[config.Name]setting }) ([]config.Value, error) {
			values := map[config.Name]string{}
			for name, value := range in.Body {
				values[name] = string(value)
			}
			changes, err := config.Parse(values)
			if err != nil {
				return nil, err
			}
			return valuesOf(v.project.Settings.Configure(v.ctx, changes))
		})
	route(h, "PATCH /api/options", access.SettingsChange, "Change what done means", func(v *visit, in *struct{ Body options }) (options, error) {
		settings, err := v.project.Settings.SetOptions(v.ctx, in.Body.Committed, in.Body.Pushed)
		if err != nil {
			return options{}, err
		}
		return options{&settings.Committed, &settings.Pushed}, nil
	})
	route(h, "PATCH /api/review-gate", access.SettingsChange, "Change the review gate",
		func(v *visit, in *struct{ Body gateChange }) (config.Review, error) {
			return gateOf(v.project.Settings.ConfigureGate(v.ctx, in.Body.values()))
		})
	route(h, "POST /api/reviewers", access.SettingsChange, "Add a reviewer who must approve too, and turn the gate on",
		func(v *visit, in *struct{ Body reviewerRequest }) (config.Review, error) {
			r := in.Body
			return gateOf(v.project.Settings.AddReviewer(v.ctx, config.Reviewer{
				Name: r.Name, Provider: r.Provider, Model: r.Model, Effort: r.Effort, Command: r.Command, Instructions: r.Instructions, Paths: r.Paths,
			}))
		})
	route(h, "DELETE /api/reviewers/{name}", access.SettingsChange, "Remove a reviewer that was added", func(v *visit, in *struct {
		Name string `path:"name"`
	}) (config.Review, error) {
		return gateOf(v.project.Settings.RemoveReviewer(v.ctx, in.Name))
	})
	route(h, "GET /api/tokens", access.TokensChange, "List the tokens", func(v *visit, _ *none) ([]*access.Token, error) {
		return list(v.Tokens.List(v.ctx))
	})
	route(h, "POST /api/tokens", access.TokensChange, "Make a token, which is shown once",
		func(v *visit, in *struct{ Body tokenRequest }) (tokens.Issued, error) {
			return v.As(v.actor()).Tokens.Create(v.ctx, in.Body.Name, in.Body.Role, *cmp.Or(in.Body.Days, new(access.DefaultDays)))
		})
	route(h, "DELETE /api/tokens/{id}", access.TokensChange, "Revoke a token", func(v *visit, in *struct {
		ID access.TokenID `path:"id" minimum:"1"`
	}) (*access.Token, error) {
		return v.As(v.actor()).Tokens.Revoke(v.ctx, in.ID)
	})
}
