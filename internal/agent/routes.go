package agent

import (
	"regexp"
	"slices"
)

// Route is a regular expression for all of "METHOD PATH". The path is what the agent
// adds to its base URL, so a prefix in that URL makes no difference.
type Route string

// MessagesRoutes are those of inference in Anthropic's API, below version.
func MessagesRoutes(version string) []Route {
	return []Route{Route("POST " + version + "/messages(/count_tokens)?"), Route("GET " + version + "/models")}
}

// OpenAIRoutes are those of inference in OpenAI's API, whose base URL has the version.
func OpenAIRoutes() []Route {
	return []Route{`POST /responses(/[\w-]+)*`, "POST /chat/completions", "GET /models"}
}

// Serves reports whether a request may have the key. The path must be clean.
func (g Gateway) Serves(method, path string) bool {
	return slices.ContainsFunc(g.Routes, func(route Route) bool {
		return regexp.MustCompile("^(?:" + string(route) + ")$").MatchString(method + " " + path)
	})
}
