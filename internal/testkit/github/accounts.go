package github

import (
	"hash/crc32"
	"net/http"
	"strings"
)

func idOf(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

func userJSON(name string) fields {
	kind := "User"
	if isApp(name) {
		kind = "Bot"
	}
	return fields{"login": name, "id": idOf(name), "type": kind}
}

func (s *Server) repoJSON(owner string) fields {
	full := owner + "/" + s.name
	return fields{"id": idOf(full), "name": s.name, "full_name": full, "owner": userJSON(owner), "default_branch": "main", "html_url": s.URL + "/" + full}
}

func (s *Server) getUser(c *call) (int, any) {
	if isApp(c.account) {
		return fail(http.StatusForbidden, "Resource not accessible by integration")
	}
	user := userJSON(c.account)
	user["user_view_type"] = "private"
	return http.StatusOK, user
}

func (s *Server) getRepo(*call) (int, any) {
	repo := s.repoJSON(s.owner)
	repo["allow_merge_commit"] = true
	repo["allow_squash_merge"] = true
	repo["allow_rebase_merge"] = false
	return http.StatusOK, repo
}

func (s *Server) getPermission(c *call) (int, any) {
	for name, permission := range s.permissions {
		if !strings.EqualFold(name, c.PathValue("username")) {
			continue
		}
		if isApp(name) {
			// An app's rights are those of its installation. It is no collaborator.
			permission = "none"
		}
		return http.StatusOK, fields{"permission": permission, "role_name": permission, "user": userJSON(name)}
	}
	return fail(http.StatusNotFound, c.PathValue("username")+" is not a user")
}
