package forge

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"
)

type variables map[string]any

// query asks GraphQL, and reads the data of its answer into result. An answer with any error is not used.
func (g *githubAPI) query(ctx context.Context, query string, given variables, result any) error {
	address := strings.TrimSuffix(g.apiURL(), "v3/") + "graphql"
	request, err := g.rest.NewRequest(ctx, http.MethodPost, address, map[string]any{"query": query, "variables": given})
	if err != nil {
		return err
	}
	answer := struct {
		Data   any
		Errors []struct{ Type, Message string }
	}{Data: result}
	response, err := g.rest.Do(request, &answer)
	if err != nil || len(answer.Errors) == 0 {
		return err
	}
	first := answer.Errors[0]
	// GraphQL reports its rate limit with the status 200.
	if strings.HasPrefix(first.Type, "RATE_LIMIT") {
		until := retryTime(response.Header)
		if until.IsZero() {
			until = time.Now().Add(shortestWait)
		}
		return &Down{Until: until, Err: errors.New(first.Message)}
	}
	return errors.New(first.Message)
}

// connection is a page of a list.
type connection[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// queryPages reads a list of an issue or a pull request. The query calls that "item", and the list "list".
func queryPages[T any](ctx context.Context, g *githubAPI, query string, number Number) ([]T, error) {
	given := variables{"owner": g.owner, "name": g.name, "number": number}
	return allPages(func(int) ([]T, bool, error) {
		var data struct {
			Repository struct {
				Item *struct{ List connection[T] }
			}
		}
		if err := g.query(ctx, query, given, &data); err != nil {
			return nil, false, err
		}
		if data.Repository.Item == nil {
			return nil, false, errors.New("GraphQL's answer is empty")
		}
		page := data.Repository.Item.List
		given["after"] = page.PageInfo.EndCursor
		return page.Nodes, page.PageInfo.HasNextPage, nil
	})
}

// actor is an account.
type actor struct {
	Login string
	Type  string `json:"__typename"`
}

// login spells an app's name as REST does. Without the suffix it might be a user's.
func (a actor) login() Login {
	if a.Type == "Bot" {
		return login(strings.TrimSuffix(a.Login, "[bot]") + "[bot]")
	}
	return login(a.Login)
}
