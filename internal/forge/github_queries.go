package forge

import (
	"context"
	"slices"
	"time"
)

// These are the facts that GitHub has only in GraphQL.

const viewerQuery = `query { viewer { __typename login } }`

func (g *githubAPI) viewer(ctx context.Context) (Login, error) {
	var data struct{ Viewer actor }
	err := g.query(ctx, viewerQuery, variables{}, &data)
	if err != nil || data.Viewer.Login == "" {
		return "", err
	}
	return data.Viewer.login(), nil
}

const bodyEditsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    item: issue(number: $number) {
      list: userContentEdits(first: 100, after: $after) {
        nodes { editedAt editor { __typename login } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}`

func (g *githubAPI) bodyEdits(ctx context.Context, number Number) ([]event, error) {
	type edit struct {
		EditedAt time.Time
		Editor   actor
	}
	edits, err := queryPages[edit](ctx, g, bodyEditsQuery, number)
	if err != nil {
		return nil, err
	}
	var events []event
	for _, each := range edits {
		events = append(events, event{by: each.Editor.login(), at: each.EditedAt})
	}
	return events, nil
}

const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    item: pullRequest(number: $number) {
      list: reviewThreads(first: 100, after: $after) {
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}`

// resolvedThreads says of each [Comment.Thread] whether it is resolved.
func (g *githubAPI) resolvedThreads(ctx context.Context, number Number) (map[string]bool, error) {
	type thread struct {
		IsResolved bool
		Comments   connection[struct{ FullDatabaseID string }]
	}
	threads, err := queryPages[thread](ctx, g, threadsQuery, number)
	if err != nil {
		return nil, err
	}
	resolved := map[string]bool{}
	for _, each := range threads {
		for _, first := range each.Comments.Nodes {
			resolved[first.FullDatabaseID] = each.IsResolved
		}
	}
	return resolved, nil
}

const editorsQuery = `query($ids: [ID!]!) {
  nodes(ids: $ids) { id ... on Comment { lastEditedAt editor { __typename login } } }
}`

// commentEditors returns who has last changed each of the comments that have been changed.
func (g *githubAPI) commentEditors(ctx context.Context, comments []githubComment) (map[nodeID]Login, error) {
	editors := map[nodeID]Login{}
	for some := range slices.Chunk(comments, githubPageSize) {
		var ids []nodeID
		for _, comment := range some {
			ids = append(ids, comment.node)
		}
		var data struct {
			Nodes []struct {
				ID           nodeID
				LastEditedAt *time.Time
				Editor       actor
			}
		}
		if err := g.query(ctx, editorsQuery, variables{"ids": ids}, &data); err != nil {
			return nil, err
		}
		for _, node := range data.Nodes {
			if node.LastEditedAt != nil {
				editors[node.ID] = node.Editor.login()
			}
		}
	}
	return editors, nil
}
