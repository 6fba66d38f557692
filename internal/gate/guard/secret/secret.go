// Package secret finds credentials in text, by the rules of betterleaks. It makes no network call, and returns no secret.
package secret

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"
	"github.com/betterleaks/betterleaks/detect"
	"github.com/betterleaks/betterleaks/logging"
	"github.com/betterleaks/betterleaks/report"
	"github.com/betterleaks/betterleaks/sources"
	"github.com/pelletier/go-toml/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// The scanner's own files, at the top of a repository. Of each kind, the first that exists counts.
var (
	ConfigFiles = []string{".betterleaks.toml", ".gitleaks.toml"}
	IgnoreFiles = []string{".betterleaksignore", ".gitleaksignore"}
)

// AllowList is the content of those files.
type AllowList struct {
	Config string `json:"config,omitempty"`
	Ignore string `json:"ignore,omitempty"`
}

// Match is a credential, without its value.
type Match struct {
	Commit git.OID
	Path   text.Raw
	Line   int
	Rule   string
	// Generic says that the rule goes by a name such as "password", and not by the form of a key. Doubtful says that the value looks made up.
	Generic, Doubtful bool
	// Excused says that a comment on the line calls it harmless.
	Excused bool
}

// detector is slow to make, so it is kept while the allow-list stays the same. It runs one scan at a time.
var detector struct {
	sync.Mutex
	*detect.Detector
	config string
}

// load readies the detector, whose lock must be held.
func load(own string) error {
	if detector.Detector != nil && detector.config == own {
		return nil
	}
	made, err := newDetector(own)
	if err != nil {
		return fmt.Errorf("read %s: %w", strings.Join(ConfigFiles, " or "), err)
	}
	detector.Detector, detector.config = made, own
	return nil
}

// Check says what is wrong with the allow-list, if anything.
func (a AllowList) Check() error {
	if a.Config == "" {
		return nil
	}
	detector.Lock()
	defer detector.Unlock()
	return load(a.Config)
}

// Prepare starts to load the rules, for a scan that will follow soon.
func (a AllowList) Prepare() {
	go func() {
		detector.Lock()
		defer detector.Unlock()
		_ = load(a.Config) // The scan tries again, and reports the error.
	}()
}

// Scan passes found each credential in the text that each offers.
func Scan(ctx context.Context, allow AllowList, each func(offer func(git.Addition) error) error, found func(Match)) error {
	detector.Lock()
	defer detector.Unlock()
	if err := load(allow.Config); err != nil {
		return err
	}
	ignored := map[string]bool{}
	for line := range strings.Lines(allow.Ignore) {
		ignored[strings.TrimSpace(line)] = true
	}
	for result := range detector.Run(ctx, source{each, detector.SkipFunc()}) {
		if result.Err != nil {
			return result.Err
		}
		m := matchOf(result.Finding)
		if place := fmt.Sprintf("%s:%s:%d", m.Path, m.Rule, m.Line); !ignored[place] && !ignored[string(m.Commit)+":"+place] {
			found(m)
		}
	}
	return nil
}

func matchOf(f report.Finding) Match {
	return Match{
		Commit: git.OID(f.Attr(sources.AttrGitSHA)), Path: text.Raw(f.Attr(sources.AttrPath)), Line: f.StartLine, Rule: f.RuleID,
		Generic: strings.HasPrefix(f.RuleID, "generic-"),
		// The rule for keys has a low confidence even in a long random value.
		Doubtful: f.Attr("confidence") == "low" && f.RuleID != "generic-api-key",
		Excused:  strings.Contains(f.Line, "gitleaks:allow") || strings.Contains(f.Line, "betterleaks:allow"),
	}
}

// newDetector has the default rules, with the repository's own configuration on top. Validation, which calls servers, stays off.
func newDetector(own string) (*detect.Detector, error) {
	logging.Logger = zerolog.Nop()
	rules, err := parse(own)
	if err != nil {
		return nil, err
	}
	// The detector would end the process for a filter that does not compile.
	if err := rules.CompileFilters(nil); err != nil {
		return nil, err
	}
	d := detect.NewDetectorContext(context.Background(), rules, detect.ValidationOptions{})
	d.SkipFindingAppend, d.IgnoreGitleaksAllow = true, true
	return d, nil
}

func parse(own string) (*config.Config, error) {
	if own == "" {
		return config.Default()
	}
	document := map[string]any{}
	if err := toml.Unmarshal([]byte(own), &document); err != nil {
		return nil, err
	}
	// A file with nothing but an allow-list would otherwise have no rule.
	extend := map[string]any{"useDefault": true}
	if given, _ := document["extend"].(map[string]any); given["disabledRules"] != nil {
		extend["disabledRules"] = given["disabledRules"]
	}
	document["extend"] = extend
	extended, err := toml.Marshal(document)
	if err != nil {
		return nil, err
	}
	return config.ParseTOML(extended, "")
}

// source feeds the detector, on every core.
type source struct {
	each func(offer func(git.Addition) error) error
	skip sources.SkipFunc
}

func (s source) Fragments(_ context.Context, yield sources.FragmentsFunc) error {
	var scanning errgroup.Group
	scanning.SetLimit(runtime.GOMAXPROCS(0))
	var last git.Addition
	var skipped bool
	err := s.each(func(a git.Addition) error {
		about := map[string]string{sources.AttrPath: string(a.Path), sources.AttrGitSHA: string(a.Commit)}
		if a.Path != last.Path || a.Commit != last.Commit {
			last, skipped = a, s.skip != nil && s.skip(about)
		}
		if !skipped {
			scanning.Go(func() error { return yield(sources.Fragment{Raw: a.Text, StartLine: a.Line, Attributes: about}, nil) })
		}
		return nil
	})
	return errors.Join(err, scanning.Wait())
}
