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

// setter checks a value, stores it in a field of a Config, and returns its canonical spelling.
type setter func(value string) (string, error)

func prose(field *string) setter {
	return func(value string) (string, error) {
		if len(value) > maxValue || !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return "", fmt.Errorf("the value must be UTF-8 text of at most %d MiB", maxValue>>20)
		}
		*field = strings.TrimSpace(value)
		return *field, nil
	}
}

func word(field *string) setter {
	return func(value string) (string, error) {
		value = strings.TrimSpace(value)
		if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
			return "", errors.New("the value must be one word")
		}
		return prose(field)(value)
	}
}

func address(field *string) setter {
	return func(value string) (string, error) {
		value = strings.TrimSpace(value)
		if u, err := url.Parse(value); value != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
			return "", errors.New("the value must be a URL that starts with http:// or https://")
		}
		return word(field)(value)
	}
}

func choice[T ~string](field *T, allowed []string) setter {
	return func(value string) (string, error) {
		chosen := strings.ToLower(strings.TrimSpace(value))
		if chosen != "" && !slices.Contains(allowed, chosen) {
			return "", fmt.Errorf("unknown value %q; use one of %s", value, strings.Join(allowed, ", "))
		}
		*field = T(chosen)
		return chosen, nil
	}
}

func toggle(field *bool) setter {
	return func(value string) (string, error) {
		switch strings.ToLower(strings.TrimSpace(value)) {
		case "true", "yes", "on", "1":
			*field = true
		case "false", "no", "off", "0":
			*field = false
		default:
			return "", fmt.Errorf("unknown value %q; use true or false", value)
		}
		return strconv.FormatBool(*field), nil
	}
}

func duration(field *time.Duration) setter {
	return func(value string) (_ string, err error) {
		spelling := strings.ToLower(strings.ReplaceAll(value, " ", ""))
		if *field, err = time.ParseDuration(spelling); err != nil || *field <= 0 {
			return "", fmt.Errorf("%q is not a length of time; write it as 90s, 15m or 2h", value)
		}
		return spelling, nil
	}
}

// number accepts a whole number from least to most. hint ends the error message.
func number(field *int, least, most int, hint string) setter {
	return func(value string) (_ string, err error) {
		*field, err = strconv.Atoi(strings.TrimSpace(value))
		if err != nil || *field < least || *field > most {
			return "", fmt.Errorf("%q is out of range; use 1 to %d%s", value, most, hint)
		}
		return strconv.Itoa(*field), nil
	}
}

func size(least int64, field *int64) setter {
	return func(value string) (string, error) {
		bytes, err := humanize.ParseBytes(value)
		*field = int64(bytes)
		if err != nil || *field <= 0 {
			return "", fmt.Errorf("%q is not a size; write it as 200MB or 2GiB", value)
		} else if *field < least {
			return "", fmt.Errorf("%q is too small; use %s or more", value, humanize.Bytes(uint64(least)))
		}
		return strings.TrimSpace(value), nil
	}
}
