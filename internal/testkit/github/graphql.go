package github

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/testkit/github/description"
)

type (
	node  = description.Node
	field = description.Field
)

// serveGraphQL answers a query that fails with the status 200, as GitHub does.
func (s *Server) serveGraphQL(r *http.Request, account string) (answer, error) {
	var given struct {
		Query     string
		Variables fields
	}
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&given); err != nil {
		return answer{}, err
	}
	query, err := s.graph.Check(given.Query, given.Variables)
	if err != nil {
		return answer{}, fmt.Errorf("the query is not as described: %w", err)
	}
	data, err := query.Run(node{
		"viewer":     node{"__typename": "User", "login": account},
		"repository": field(s.repositoryNode),
		"nodes":      field(s.commentNodes),
	})
	result := fields{"data": data}
	if err != nil {
		result = fields{"errors": []fields{{"message": err.Error()}}}
	}
	body, err := json.Marshal(result)
	return answer{status: http.StatusOK, body: body}, err
}

func (s *Server) repositoryNode(arguments fields) (any, error) {
	if arguments["owner"] != s.owner || arguments["name"] != s.name {
		return nil, errors.New("there is no such repository")
	}
	find := func(isPull bool) field {
		return func(arguments fields) (any, error) {
			i := s.findIssue(numberOr(fmt.Sprint(arguments["number"]), 0))
			if i == nil || (i.pull != nil) != isPull {
				return nil, fmt.Errorf("there is no such thing with the number %v", arguments["number"])
			}
			return issueNode(i), nil
		}
	}
	return node{"issue": find(false), "pullRequest": find(true)}, nil
}

func issueNode(i *issue) node {
	var edits, threads []node
	for _, each := range slices.Backward(i.edits) {
		edits = append(edits, node{"editedAt": each.at, "editor": actorNode(each.by)})
	}
	for _, first := range i.commentsWhere(func(each *Comment) bool { return each.first == each }) {
		var comments []node
		for _, each := range i.commentsWhere(func(each *Comment) bool { return each.first == first }) {
			comments = append(comments, commentNode(each))
		}
		threads = append(threads, node{"isResolved": first.resolved, "comments": connection(comments)})
	}
	return node{"userContentEdits": connection(edits), "reviewThreads": connection(threads)}
}

func (s *Server) commentNodes(arguments fields) (any, error) {
	ids, isList := arguments["ids"].([]any)
	if !isList || len(ids) > 100 {
		return nil, errors.New("ids must be a list of at most 100")
	}
	var nodes []node
	for _, i := range s.issues {
		for _, each := range i.comments {
			if slices.Contains(ids, any(each.nodeID())) {
				nodes = append(nodes, commentNode(each))
			}
		}
	}
	if len(nodes) != len(ids) {
		return nil, errors.New("an id names no comment")
	}
	return nodes, nil
}

func commentNode(c *Comment) node {
	object := node{"__typename": "IssueComment", "id": c.nodeID(), "fullDatabaseId": fmt.Sprint(c.ID), "lastEditedAt": nil, "editor": nil}
	if c.Verdict != "" {
		object["__typename"] = "PullRequestReview"
	}
	if c.Path != "" {
		object["__typename"] = "PullRequestReviewComment"
	}
	if c.edited != nil {
		object["lastEditedAt"] = c.edited.at
		object["editor"] = actorNode(c.edited.by)
	}
	return object
}

// actorNode names an app without the suffix that REST gives it.
func actorNode(name string) node {
	return node{"__typename": userJSON(name)["type"], "login": strings.TrimSuffix(name, "[bot]")}
}

// connection pages a list. A cursor is the number of nodes before it.
func connection(nodes []node) field {
	return func(arguments fields) (any, error) {
		size := numberOr(fmt.Sprint(arguments["first"]), 0)
		if size < 1 || size > 100 {
			return nil, errors.New("first must be from 1 to 100")
		}
		start := min(numberOr(fmt.Sprint(arguments["after"]), 0), len(nodes))
		end := min(start+size, len(nodes))
		return node{"nodes": nodes[start:end], "pageInfo": node{"hasNextPage": end < len(nodes), "endCursor": strconv.Itoa(end)}}, nil
	}
}
