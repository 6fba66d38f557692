package transcript

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

const (
	masked = "[masked]"
	// minSecret keeps values such as "true" from being masked everywhere.
	minSecret = 8
)

var secretName = text.Pattern(`(?i)((^|_)(KEY|CREDENTIALS?|PAT)|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD)($|_(ID|KEY|\d+)$)`)

// shapes are the forms of well-known credentials. Each starts with a literal,
// which lets the search skip ahead quickly; the first group stays.
var shapes = []func() *regexp.Regexp{
	text.Pattern(`(gh[pousr]_)[A-Za-z0-9]{20,}`),
	text.Pattern(`(github_pat_)\w{20,}`),
	text.Pattern(`(glpat-)[\w-]{20,}`),
	text.Pattern(`(xox[abprs]-)[\w-]{10,}`),
	text.Pattern(`(npm_)[A-Za-z0-9]{36}`),
	text.Pattern(`(AKIA)[A-Z0-9]{16}`),
	text.Pattern(`(AIza)[\w-]{35}`),
	text.Pattern(`(Bearer )[\w.~+/=-]{20,}`),
}

// modelKey must start a word, since "task-" ends like its prefix. That makes
// its search slow.
var modelKey = text.Pattern(`((?:^|[^a-z]|\\[nrt])sk-)(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{32,})`)

var urlPassword = text.Pattern(`(://[^/\s:@]*:)[^/\s@]+@`)

// Masker hides credentials in text. The zero Masker knows only their shapes.
type Masker struct{ known *strings.Replacer }

// NewMasker also hides secrets, and the values of the variables in env whose
// names say that they are secret.
func NewMasker(env []string, secrets ...string) Masker {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if secretName().MatchString(name) && !strings.HasPrefix(name, "GIT_CONFIG_") {
			secrets = append(secrets, strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })...)
		}
	}
	// The longest first, so that a secret which starts with another is hidden whole.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			pairs = append(pairs, secret, masked)
		}
	}
	return Masker{strings.NewReplacer(pairs...)}
}

// Mask returns s with every credential hidden.
func (m Masker) Mask(s string) string {
	if m.known != nil {
		s = m.known.Replace(s)
	}
	if strings.Contains(s, "sk-") {
		s = modelKey().ReplaceAllString(s, "${1}"+masked)
	}
	for _, shape := range shapes {
		s = shape().ReplaceAllString(s, "${1}"+masked)
	}
	return urlPassword().ReplaceAllString(s, "${1}"+masked+"@")
}
