package transcript

import (
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	masker := NewMasker([]string{
		"ANTHROPIC_API_KEY=first-secret", "GH_TOKEN=first-secret-longer", "DEPLOY_KEY=line-one-of-it\r\nline-two-of-it",
		"PGPASSWORD=database-secret", "SHORT_TOKEN=true", "KEYBOARD=dvorak-layout", "GIT_CONFIG_KEY_0=core.hooksPath",
	}, "from-the-settings")
	filler := strings.Repeat("a1", 18)
	for in, want := range map[string]string{
		"first-secret, first-secret-longer":       "[masked], [masked]",
		"line-one-of-it line-two-of-it":           "[masked] [masked]",
		"from-the-settings database-secret":       "[masked] [masked]",
		"key=sk-ant-api03-" + filler + ";":        "key=sk-[masked];",
		"ghp_" + filler + " glpat-" + filler:      "ghp_[masked] glpat-[masked]",
		`"a\nsk-` + filler + `"`:                  `"a\nsk-[masked]"`,
		"AKIA" + strings.Repeat("Z", 16):          "AKIA[masked]",
		"Authorization: Bearer " + filler:         "Authorization: Bearer [masked]",
		"https://user:pass@example.invalid/a.git": "https://user:[masked]@example.invalid/a.git",
	} {
		if got := masker.Mask(in); got != want {
			t.Errorf("Mask(%q) = %q, want %q", in, got, want)
		}
	}
	for _, harmless := range []string{
		"true dvorak-layout core.hooksPath",
		"ssh://git@example.invalid:22/a.git http://localhost:8080/@user",
		"belay/task-admin-page-for-the-user-list",
		"task-" + filler,
	} {
		if got := masker.Mask(harmless); got != harmless {
			t.Errorf("Mask(%q) = %q", harmless, got)
		}
	}
}
