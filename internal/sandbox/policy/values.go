package policy

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/goccy/go-yaml/ast"

	"github.com/belay-run/belay/internal/text"
)

// Size is a number of bytes.
type Size int64

// UnmarshalYAML reads a size such as 4GiB.
func (s *Size) UnmarshalYAML(node ast.Node) error {
	return scalar(node, func(value string) error {
		bytes, err := humanize.ParseBytes(value)
		// The library would read 1,5GB as 15GB.
		if err != nil || Size(bytes) <= 0 || strings.Contains(value, ",") {
			return fmt.Errorf("limits: %q is not a size; write it as 512MB or 1.5GiB", value)
		}
		*s = Size(bytes)
		return nil
	})
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// Count is a number of processes.
type Count int

// UnmarshalYAML reads a whole number.
func (c *Count) UnmarshalYAML(node ast.Node) error {
	return scalar(node, func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < 0 {
			return fmt.Errorf("limits.processes: %q is not a whole number, such as 512", value)
		}
		*c = Count(n)
		return nil
	})
}

// Duration is a length of time.
type Duration time.Duration

// UnmarshalYAML reads a duration such as 30m.
func (d *Duration) UnmarshalYAML(node ast.Node) error {
	return scalar(node, func(value string) error {
		parsed, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", "")))
		if err != nil || parsed <= 0 {
			return fmt.Errorf("limits.time: %q is not a length of time; write it as 90s, 15m or 2h", value)
		}
		*d = Duration(parsed)
		return nil
	})
}

// Mount makes a file or directory of the host visible inside.
type Mount struct {
	Source, Target string
	Writable       bool
}

// UnmarshalYAML reads SOURCE[:TARGET][:ro|:rw].
func (m *Mount) UnmarshalYAML(node ast.Node) error { return scalar(node, m.read) }

func (m *Mount) read(value string) error {
	rest, writable := strings.CutSuffix(value, ":rw")
	if !writable {
		rest = strings.TrimSuffix(rest, ":ro")
	}
	source, target, placed := strings.Cut(rest, ":")
	if source == "~" || strings.HasPrefix(source, "~/") {
		source = os.Getenv("HOME") + source[1:]
	}
	if !placed {
		target = source
	}
	if !filepath.IsAbs(source) || !filepath.IsAbs(target) || strings.Contains(target, ":") {
		return fmt.Errorf("mounts: %q is not of the form /SOURCE[:/TARGET][:rw]; give absolute paths", value)
	}
	*m = Mount{filepath.Clean(source), filepath.Clean(target), writable}
	return nil
}

// Within reports whether path is dir or lies in it.
func Within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// Loopback stands for every spelling of the machine's own address.
const Loopback = "localhost"

// Host is a server. A Name that starts with "*." stands for those below it, and Port 0 for 80 and 443.
type Host struct {
	Name string
	Port int
}

var hostName = text.Pattern(`^(\*\.)?[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?$`)

// ParseHost reads NAME[:PORT], or the server of a URL.
func ParseHost(s string) (h Host, err error) {
	address := s
	if u, err := url.Parse(s); err == nil && u.Host != "" {
		address = u.Host
	}
	name, port, splitErr := net.SplitHostPort(address)
	if splitErr != nil {
		name = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]")
	} else if h.Port, err = strconv.Atoi(port); err != nil || h.Port < 1 || h.Port > 65535 {
		return Host{}, fmt.Errorf("%q has no valid port", s)
	}
	h.Name = strings.TrimSuffix(strings.ToLower(name), ".")
	if ip, err := netip.ParseAddr(h.Name); err != nil && !hostName().MatchString(h.Name) {
		return Host{}, fmt.Errorf("%q is not a host; write it as example.com, *.example.com or localhost:5432", s)
	} else if ip == netip.IPv6Loopback() || h.Name == "127.0.0.1" {
		h.Name = Loopback
	}
	return h, nil
}

// UnmarshalYAML reads an entry of the allow-list.
func (h *Host) UnmarshalYAML(node ast.Node) error { return scalar(node, h.read) }

func (h *Host) read(value string) (err error) {
	if *h, err = ParseHost(value); err == nil && h.Name == Loopback && h.Port < 1024 {
		err = fmt.Errorf("%q needs a port of 1024 or more, as in localhost:5432", value)
	}
	if err != nil {
		return fmt.Errorf("network.allow: %w", err)
	}
	return nil
}

// Covers reports whether an entry of the allow-list lets asked be reached.
func (h Host) Covers(asked Host) bool {
	suffix, wild := strings.CutPrefix(h.Name, "*")
	return (h.Name == asked.Name || wild && strings.HasSuffix(asked.Name, suffix)) && (h.Port == asked.Port || h.Port == 0 && asked.usual())
}

func (h Host) usual() bool { return h.Port == 0 || h.Port == 80 || h.Port == 443 }

// Address is the host with its port, for dialling.
func (h Host) Address() string { return net.JoinHostPort(h.Name, strconv.Itoa(h.Port)) }

// String is the entry that would allow the host.
func (h Host) String() string {
	if h.usual() {
		return h.Name
	}
	return h.Address()
}
