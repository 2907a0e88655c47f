package config

import (
	"fmt"
	"log/slog"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	boolKind = "bool"
	listKind = "list"
)

// value reads one setting. Every source gives it text, so all are held to the same rules.
type value struct {
	kind string
	// allowed and choices are for the reference and for shell completion.
	allowed string
	choices []string
	// set takes one text, or any number for a list.
	set func(texts ...string) error
	// text returns the value in a form that set takes. Equal values have the same text.
	text func() string
}

func scalar[T any](field *T, kind string, parse func(string) (T, error)) value {
	set := func(texts ...string) error {
		parsed, err := parse(strings.TrimSpace(texts[0]))
		if err != nil {
			return err
		}
		*field = parsed
		return nil
	}
	return value{kind: kind, allowed: kind, set: set, text: func() string { return fmt.Sprint(*field) }}
}

func list[T any](field *[]T, separator string, parse func(string) (T, error)) value {
	set := func(texts ...string) error {
		var items []T
		lines := strings.ReplaceAll(strings.Join(texts, "\n"), separator, "\n")
		for line := range strings.Lines(lines) {
			line = strings.TrimSpace(line)
			if line == "" {
				continue
			}
			item, err := parse(line)
			if err != nil {
				return err
			}
			items = append(items, item)
		}
		*field = items
		return nil
	}
	text := func() string {
		var texts []string
		for _, item := range *field {
			texts = append(texts, fmt.Sprint(item))
		}
		return strings.Join(texts, separator)
	}
	return value{kind: listKind, allowed: "list, split at `" + separator + "`", set: set, text: text}
}

func selector(field *labels.Selector) value {
	v := scalar(field, "selector", parseSelector)
	v.text = func() string {
		if *field == nil {
			return ""
		}
		return (*field).String()
	}
	return v
}

func boolean(field *bool) value {
	v := scalar(field, boolKind, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, fmt.Errorf("%q is not true or false", text)
	})
	v.allowed = "true, false"
	return v
}

func number[T int | int32](field *T, least, most int64) value {
	allowed := fmt.Sprintf("%d to %d", least, most)
	// The kind is not "int", or viper would read a flag's bad text as 0.
	v := scalar(field, "number", func(text string) (T, error) {
		n, err := strconv.ParseFloat(text, 64) // Helm writes large numbers as 2e+09
		if err != nil || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
			return 0, fmt.Errorf("%q is not a whole number from %s", text, allowed)
		}
		return T(n), nil
	})
	v.allowed = allowed
	return v
}

func choice[T ~string](field *T, kind string, options ...T) value {
	v := scalar(field, kind, func(text string) (T, error) { return ParseChoice(text, options) })
	v.choices = Words(options)
	v.allowed = strings.Join(v.choices, ", ")
	return v
}

// ParseChoice returns the option that a text names, in any case.
func ParseChoice[T ~string](text string, options []T) (T, error) {
	option := T(strings.ToLower(text))
	if !slices.Contains(options, option) {
		return "", fmt.Errorf("%q is not one of %s", text, strings.Join(Words(options), ", "))
	}
	return option, nil
}

// Words returns options as plain strings.
func Words[T ~string](options []T) []string {
	var words []string
	for _, option := range options {
		words = append(words, string(option))
	}
	return words
}

func logLevel(field *slog.Level) value {
	names := []string{"debug", "info", "warn", "error"}
	v := scalar(field, "level", func(text string) (level slog.Level, err error) {
		name, err := ParseChoice(text, names)
		if err != nil {
			return 0, err
		}
		err = level.UnmarshalText([]byte(name))
		return level, err
	})
	v.choices = names
	v.allowed = strings.Join(names, ", ")
	return v
}

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)

// ParseDuration reads a Go duration that is not negative, and that may begin with days, as in 7d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	inHours := text
	if parts := leadingDays.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1]) // the pattern allows only digits
		inHours = strconv.Itoa(days*24) + "h" + parts[2]
	}
	d, err := time.ParseDuration(inHours)
	switch {
	case err == nil && d >= 0:
		return d, nil
	case strings.HasPrefix(text, "-"):
		return 0, fmt.Errorf("%q is negative", text)
	case text != "" && strings.Trim(text, "0123456789.") == "":
		return 0, fmt.Errorf("%q has no unit; write %[1]ss, %[1]sm or %[1]sh", text)
	}
	return 0, fmt.Errorf("%q is not a duration such as 30s, 5m, 1h30m or 7d", text)
}

func duration(field *time.Duration, least time.Duration) value {
	v := scalar(field, "duration", func(text string) (time.Duration, error) { return parseAtLeast(text, least) })
	v.allowed = least.String() + " or more"
	return v
}

func parseAtLeast(text string, least time.Duration) (time.Duration, error) {
	d, err := ParseDuration(text)
	if err == nil && d < least {
		return 0, fmt.Errorf("%q is less than %s", text, least)
	}
	return d, err
}

// leaseDuration refuses a fraction of a second, which the Lease cannot hold.
func leaseDuration(field *time.Duration) value {
	const least = 2 * time.Second
	v := scalar(field, "duration", func(text string) (time.Duration, error) {
		d, err := parseAtLeast(text, least)
		if err != nil {
			return 0, err
		}
		if d%time.Second != 0 || d/time.Second > math.MaxInt32 {
			return 0, fmt.Errorf("%q is not a whole number of seconds that a Lease can hold", text)
		}
		return d, nil
	})
	v.allowed = least.String() + " or more"
	return v
}

func name(faults func(string) []string) func(string) (string, error) {
	return func(text string) (string, error) {
		if found := faults(text); len(found) > 0 {
			return "", fmt.Errorf("%q is not valid: %s", text, found[0])
		}
		return text, nil
	}
}

// parseSelector gives nil for no text, where labels.Parse would match everything.
func parseSelector(text string) (labels.Selector, error) {
	if text == "" {
		return nil, nil
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a label selector such as tier=edge,team in (a,b): %w", text, err)
	}
	return selector, nil
}

func parseAddress(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%q is not an address such as :8080 or 127.0.0.1:8080", text)
	}
	return text, nil
}
