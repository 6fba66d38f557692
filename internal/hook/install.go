package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

const (
	// Timeout is how long a hook may take. The CLI is told a little more.
	Timeout = 50 * time.Second
	// ending marks belay's own entries. Whatever belay exits with, the CLI must not take it for a block.
	ending      = " || true # belay"
	maxSettings = 16 << 20
)

// Providers lists the CLIs that have hooks.
func Providers() []string { return []string{string(agent.ClaudeCode), string(agent.Codex)} }

// File is where a CLI keeps the user's hooks.
func File(provider agent.Provider) (string, error) {
	home, err := os.UserHomeDir()
	switch provider {
	case agent.ClaudeCode:
		return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "settings.json"), err
	case agent.Codex:
		return filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "hooks.json"), err
	}
	return "", fault.Usage.Errorf("%q has no hooks; use %s, or run any command under: belay wrap -- COMMAND", provider, strings.Join(Providers(), " or "))
}

// Edited says what Install or Uninstall did to a settings file.
type Edited struct {
	File    string `json:"file"`
	Changed bool   `json:"changed"`
	// Disabled says that the file switches all hooks off.
	Disabled bool `json:"disabled,omitempty"`
}

// Install makes the file have one entry for each event, which runs the belay at program. With saveOnly, no stop is blocked.
func Install(file, program string, saveOnly bool) (Edited, error) {
	words := []string{program, "hook", "run"}
	if saveOnly {
		words = append(words, "--save-only")
	}
	command := text.ShellLine(words) + ending
	return edit(file, func(settings string, event Event) (string, error) {
		own := ownEntries(settings, event)
		if len(own) == 1 {
			// Edit the entry in place, since Codex remembers by position which hooks the user trusts.
			if key := fmt.Sprintf("hooks.%s.%d.hooks.%d.command", event, own[0][0], own[0][1]); gjson.Get(settings, key).Str != command {
				return sjson.Set(settings, key, command)
			}
			return settings, nil
		}
		settings, err := remove(settings, event)
		if err != nil {
			return "", err
		}
		group := fmt.Sprintf(`{"hooks":[{"type":"command","command":%s,"timeout":%.0f}]}`, agent.Literal(command), (Timeout + 10*time.Second).Seconds())
		return sjson.SetRaw(settings, "hooks."+string(event)+".-1", group)
	})
}

// Uninstall removes belay's entries, and any group or list that this leaves empty.
func Uninstall(file string) (Edited, error) { return edit(file, remove) }

// ownEntries returns the position of each of belay's entries: the index of its group, and its index in that group.
func ownEntries(settings string, event Event) (own [][2]int) {
	for i, group := range gjson.Get(settings, "hooks."+string(event)).Array() {
		for j, entry := range group.Get("hooks").Array() {
			if strings.HasSuffix(entry.Get("command").Str, ending) {
				own = append(own, [2]int{i, j})
			}
		}
	}
	return own
}

func remove(settings string, event Event) (_ string, err error) {
	list := "hooks." + string(event)
	for _, at := range slices.Backward(ownEntries(settings, event)) {
		group := fmt.Sprintf("%s.%d", list, at[0])
		key := fmt.Sprintf("%s.hooks.%d", group, at[1])
		switch {
		case len(gjson.Get(settings, group+".hooks").Array()) > 1:
		case len(gjson.Get(settings, list).Array()) > 1:
			key = group
		case len(gjson.Get(settings, "hooks").Map()) > 1:
			key = list
		default:
			key = "hooks"
		}
		if settings, err = sjson.Delete(settings, key); err != nil {
			return "", err
		}
	}
	return settings, nil
}

// edit applies change for each event. It keeps the file's key order, indentation, line endings and mode, and a symbolic link to it.
func edit(file string, change func(settings string, event Event) (string, error)) (Edited, error) {
	done, target := Edited{File: file}, file
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		target = resolved
	}
	data, err := scan.ReadFile(target, maxSettings)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	var before string
	if err == nil {
		before, err = parse(data)
	}
	if err != nil {
		return done, fault.Usage.Errorf("%s: %w; nothing was changed", file, err)
	}
	after := before
	for _, event := range []Event{Prompt, Stop} {
		if after, err = change(after, event); err != nil {
			return done, err
		}
	}
	done.Changed = after != before
	done.Disabled = gjson.Get(after, "disableAllHooks").Bool()
	if !done.Changed {
		return done, nil
	}
	_, second, _ := strings.Cut(before, "\n")
	var tidy bytes.Buffer
	if err := json.Indent(&tidy, []byte(after+"\n"), "", cmp.Or(second[:len(second)-len(strings.TrimLeft(second, " \t"))], "  ")); err != nil {
		return done, err
	}
	written := tidy.Bytes()
	if bytes.Contains(data, []byte("\r\n")) {
		written = bytes.ReplaceAll(written, []byte("\n"), []byte("\r\n"))
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return done, err
	}
	return done, renameio.WriteFile(target, written, 0o600)
}

// parse returns a settings file's JSON. It refuses hooks that are not in the form that the CLIs read.
func parse(data []byte) (string, error) {
	content, err := text.Decode(data)
	if err != nil || strings.TrimSpace(content) == "" {
		return "{}", err
	}
	var shape struct {
		Hooks struct{ UserPromptSubmit, Stop []struct{ Hooks []struct{} } }
	}
	err = json.Unmarshal([]byte(content), &shape)
	line := func(offset int64) int { return 1 + strings.Count(content[:min(int(offset), len(content))], "\n") }
	if broken, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "", fmt.Errorf("line %d is not JSON (%w); correct it", line(broken.Offset), err)
	} else if odd, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return "", fmt.Errorf("line %d has a JSON %s where the CLI expects something else; correct it", line(odd.Offset), odd.Value)
	}
	if content = strings.TrimSpace(content); content == "null" {
		return "{}", nil
	}
	return content, err
}
