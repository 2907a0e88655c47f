package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const envPrefix = "RESPREAD_"

// serviceLink matches what Kubernetes puts in a pod's environment for a Service whose name begins with respread.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)?)$`)

func envName(setting string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// fault is something wrong with a setting.
type fault struct {
	// setting is empty for a key or variable that names none.
	setting string
	err     error
}

// Load takes each setting from its flag, else the environment, else the file, else its
// default. The error lists every fault in the settings that the command with these flags
// needs, each with its name and source. Any other setting with a fault keeps its default.
func Load(commandFlags *pflag.FlagSet) (Settings, error) {
	v := viper.New()
	v.SetEnvPrefix(strings.TrimSuffix(envPrefix, "_"))
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	flags := settingFlags(commandFlags)
	if err := v.BindPFlags(flags); err != nil {
		return Settings{}, err
	}
	// No command can do without the file, since it may say which cluster is meant.
	path := v.GetString(fileSetting)
	file, err := readFile(path)
	if err != nil {
		if !judgesTheCluster(flags) {
			err = fmt.Errorf(`%w (to do without the file, give --config "")`, err)
		}
		return Settings{}, fmt.Errorf("config file %s: %w", path, err)
	}
	// The file is checked whole, so that a fault does not lie hidden under a flag.
	faults := checkFile(path, file)
	for _, f := range faults {
		delete(file, f.setting)
	}
	faults = append(faults, checkEnvironment()...)
	if err := v.MergeConfigMap(file); err != nil {
		return Settings{}, err
	}

	settings := Settings{given: map[string]bool{}}
	for _, s := range settings.table() {
		if err := s.read(s.preset, "its default"); err != nil {
			return Settings{}, err
		}
		_, inFile := file[s.name] // To viper, a key with no value is not set.
		if !v.IsSet(s.name) && !inFile {
			continue
		}
		v.SetDefault(s.name, s.preset)
		// The file's values have passed already.
		source := "environment variable " + envName(s.name)
		if flags.Changed(s.name) {
			source = "flag --" + s.name
		}
		if err := s.read(v.Get(s.name), source); err != nil {
			faults = append(faults, fault{s.name, err})
			continue
		}
		settings.given[s.name] = true
	}

	var fatal []error
	for _, f := range faults {
		if isNeeded(flags, f.setting) {
			fatal = append(fatal, f.err)
		} else {
			settings.Ignored = append(settings.Ignored, f.err)
		}
	}
	return settings, errors.Join(fatal...)
}

// isNeeded reports whether a fault in a setting must stop the command that has these flags.
func isNeeded(flags *pflag.FlagSet, name string) bool {
	switch name {
	case "kubeconfig", "context", "lock-namespace":
		return true
	case "": // It may be a misspelt limit.
		return judgesTheCluster(flags)
	case "state", "log-format", "log-level":
		return judgesTheCluster(flags) || flags.Changed(name)
	}
	return flags.Lookup(name) != nil
}

// judgesTheCluster reports whether a command has the flags of the scope Policy.
func judgesTheCluster(flags *pflag.FlagSet) bool { return flags.Lookup("all") != nil }

func checkFile(path string, file map[string]any) []fault {
	table := new(Settings).table()
	var names []string
	for _, s := range table {
		names = append(names, s.name)
	}
	var faults []fault
	for _, key := range slices.Sorted(maps.Keys(file)) {
		i := slices.Index(names, key)
		if i < 0 {
			err := fmt.Errorf("config file %s: unknown key %.80q; the nearest is %q", path, key, nearest(key, names))
			faults = append(faults, fault{err: err})
			continue
		}
		if err := table[i].read(file[key], "config file "+path); err != nil {
			faults = append(faults, fault{key, err})
		}
	}
	return faults
}

func checkEnvironment() []fault {
	names := []string{envName(fileSetting)}
	for _, s := range new(Settings).table() {
		names = append(names, envName(s.name))
	}
	var faults []fault
	for _, entry := range os.Environ() {
		variable, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(variable, envPrefix) && !slices.Contains(names, variable) && !serviceLink.MatchString(variable) {
			err := fmt.Errorf("unknown environment variable %s; the nearest is %s", variable, nearest(variable, names))
			faults = append(faults, fault{err: err})
		}
	}
	return faults
}

// nearest ignores case and punctuation, and favours a name that the word is a part of.
func nearest(word string, names []string) string {
	const longestWord, leastPart = 80, 4
	letters := func(text string) string {
		return strings.Map(func(r rune) rune {
			if !unicode.IsLetter(r) {
				return -1
			}
			return unicode.ToLower(r)
		}, strings.TrimPrefix(text, envPrefix))
	}
	word = letters(word[:min(len(word), longestWord)])
	distance := func(name string) int {
		name = letters(name)
		edits := levenshtein.ComputeDistance(word, name)
		if len(word) >= leastPart && strings.Contains(name, word) {
			return min(edits, 1)
		}
		return edits
	}
	return slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
}

func (s setting) read(raw any, source string) error {
	texts, err := s.texts(raw)
	if err == nil {
		err = s.value.set(texts...)
	}
	if err != nil {
		return fmt.Errorf("%s (from %s): %w", s.name, source, err)
	}
	return nil
}

// texts undoes the types that a decoder gave a value.
func (s setting) texts(raw any) ([]string, error) {
	items := []any{raw}
	if s.value.kind == listKind {
		switch raw := raw.(type) {
		case []string:
			return raw, nil
		case []any:
			items = raw
		}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		switch item := item.(type) {
		case nil:
		case string, bool, int64:
			texts[i] = fmt.Sprint(item)
		case float64:
			texts[i] = strconv.FormatFloat(item, 'f', -1, 64)
		default:
			return nil, fmt.Errorf("expected a plain value (%s), not a nested one", strings.ReplaceAll(s.value.allowed, "`", ""))
		}
		if strings.ContainsRune(texts[i], unicode.ReplacementChar) {
			return nil, fmt.Errorf("%q is not valid text; save it as UTF-8", texts[i])
		}
	}
	return texts, nil
}
