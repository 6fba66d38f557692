package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

const maxValue = 1 << 20

// setter checks a value, puts it into c, and returns its usual spelling.
type setter func(c *Config, value string) (string, error)

func prose(field func(*Config) *string) setter {
	return func(c *Config, value string) (string, error) {
		if len(value) > maxValue || !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return "", fmt.Errorf("the value must be UTF-8 text of at most %d MiB", maxValue>>20)
		}
		*field(c) = strings.TrimSpace(value)
		return *field(c), nil
	}
}

func word(field func(*Config) *string) setter {
	return func(c *Config, value string) (string, error) {
		value = strings.TrimSpace(value)
		if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
			return "", errors.New("the value must be one word")
		}
		return prose(field)(c, value)
	}
}

func address(field func(*Config) *string) setter {
	return func(c *Config, value string) (string, error) {
		value = strings.TrimSpace(value)
		if u, err := url.Parse(value); value != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
			return "", errors.New("the value must be a URL that starts with http:// or https://")
		}
		return word(field)(c, value)
	}
}

func choice[T ~string](field func(*Config) *T, allowed []string) setter {
	return func(c *Config, value string) (string, error) {
		chosen := strings.ToLower(strings.TrimSpace(value))
		if chosen != "" && !slices.Contains(allowed, chosen) {
			return "", fmt.Errorf("unknown value %q; use one of %s", value, strings.Join(allowed, ", "))
		}
		*field(c) = T(chosen)
		return chosen, nil
	}
}

func toggle(field func(*Config) *bool) setter {
	return func(c *Config, value string) (string, error) {
		switch strings.ToLower(strings.TrimSpace(value)) {
		case "true", "yes", "on", "1":
			*field(c) = true
		case "false", "no", "off", "0":
			*field(c) = false
		default:
			return "", fmt.Errorf("unknown value %q; use true or false", value)
		}
		return strconv.FormatBool(*field(c)), nil
	}
}

func duration(field func(*Config) *time.Duration) setter {
	return func(c *Config, value string) (_ string, err error) {
		spelling := strings.ToLower(strings.ReplaceAll(value, " ", ""))
		if *field(c), err = time.ParseDuration(spelling); err != nil || *field(c) <= 0 {
			return "", fmt.Errorf("%q is not a length of time; write it as 90s, 15m or 2h", value)
		}
		return spelling, nil
	}
}

func size(least int64, field func(*Config) *int64) setter {
	return func(c *Config, value string) (string, error) {
		bytes, err := humanize.ParseBytes(value)
		if *field(c) = int64(bytes); err != nil || *field(c) <= 0 {
			return "", fmt.Errorf("%q is not a size; write it as 200MB or 2GiB", value)
		} else if *field(c) < least {
			return "", fmt.Errorf("%q is too small; use %s or more", value, humanize.Bytes(uint64(least)))
		}
		return strings.TrimSpace(value), nil
	}
}
