// Package access holds the hub's roles, permissions and tokens. It does no I/O.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"time"
)

// Permission is one thing that a caller of the hub may do.
type Permission string

// The permissions.
const (
	// Public needs no token.
	Public      Permission = "public"
	ProjectRead Permission = "project.read"
	// CommandsRead shows the shell commands in the settings, which may hold keys.
	CommandsRead   Permission = "commands.read"
	HistoryUndo    Permission = "history.undo"
	RunStart       Permission = "run.start"
	RunStop        Permission = "run.stop"
	TaskChange     Permission = "task.change"
	DecisionChange Permission = "decision.change"
	// ReviewOverrule publishes what the gate has not approved, so it goes with the right to switch the gate off.
	ReviewOverrule Permission = "review.overrule"
	SettingsChange Permission = "settings.change"
	TokensChange   Permission = "tokens.change"
)

// Role is a set of permissions. Each has those of the ones before it.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// Roles lists the roles, weakest first.
func Roles() []Role { return []Role{Viewer, Operator, Admin} }

// Least is the weakest role that has p, or "" if none does.
func (p Permission) Least() Role {
	switch p {
	case ProjectRead:
		return Viewer
	case CommandsRead, HistoryUndo, RunStart, RunStop, TaskChange, DecisionChange:
		return Operator
	case ReviewOverrule, SettingsChange, TokensChange:
		return Admin
	}
	return ""
}

// May reports whether r has p.
func (r Role) May(p Permission) bool {
	return p.Least() != "" && slices.Index(Roles(), r) >= slices.Index(Roles(), p.Least())
}

// TokenID names a token within its project.
type TokenID int

// Token is what is known of a token, which is never the token itself.
type Token struct {
	ID        TokenID   `json:"id"`
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is zero for a token that never expires.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Expired reports whether the token's time is over.
func (t Token) Expired() bool { return !t.ExpiresAt.IsZero() && !time.Now().Before(t.ExpiresAt) }

// Days is how long a new token lasts.
type Days int

// A token lasts DefaultDays unless it is given another time, up to MaxDays, or Forever.
const (
	DefaultDays Days = 90
	MaxDays     Days = 3650
	Forever     Days = 0
)

// Actor names who asked for something, for the record: a user of this machine, or the holder of a token.
type Actor string

// Secret is a token as its holder has it.
type Secret string

// NewSecret has 130 random bits, so a plain hash protects it.
func NewSecret() Secret { return Secret("belay_" + rand.Text()) }

// Hash is what is stored of a secret.
func (s Secret) Hash() []byte {
	sum := sha256.Sum256([]byte(s))
	return sum[:]
}
