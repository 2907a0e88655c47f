package config

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// input is what a user gives. A file with no name is YAML.
type input struct {
	args, env  []string
	name, file string
}

func (in input) load(t *testing.T, scopes ...Scope) (Settings, error) {
	t.Helper()
	for _, entry := range os.Environ() {
		if variable, _, _ := strings.Cut(entry, "="); strings.HasPrefix(variable, envPrefix) {
			t.Setenv(variable, "")
			os.Unsetenv(variable)
		}
	}
	t.Chdir(t.TempDir())
	if in.name == "" {
		in.name = "c.yaml"
	}
	if err := os.WriteFile(in.name, []byte(in.file), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, entry := range append([]string{"RESPREAD_CONFIG=" + in.name}, in.env...) {
		variable, text, _ := strings.Cut(entry, "=")
		t.Setenv(variable, text)
	}
	if scopes == nil {
		scopes = []Scope{Everywhere, Policy, Run}
	}
	cmd := &cobra.Command{}
	AddFlags(cmd, scopes...)
	if err := cmd.ParseFlags(in.args); err != nil {
		t.Fatal(err)
	}
	return Load(cmd.Flags())
}

func (in input) mustLoad(t *testing.T, scopes ...Scope) Settings {
	t.Helper()
	settings, err := in.load(t, scopes...)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

var asText = cmp.Options{
	cmpopts.IgnoreUnexported(Settings{}),
	cmp.Transformer("window", rebalance.Window.String),
	cmp.Comparer(func(a, b labels.Selector) bool {
		return a == nil && b == nil || a != nil && b != nil && a.String() == b.String()
	}),
}

func TestDefaultsAreTheLibrarys(t *testing.T) {
	if diff := cmp.Diff(rebalance.DefaultPolicy(), input{}.mustLoad(t).Policy, asText); diff != "" {
		t.Error(diff)
	}
}

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	s := input{
		args: []string{"--settle=1s", "--steer=false", "--windows="},
		env:  []string{"RESPREAD_SETTLE=2s", "RESPREAD_PAUSE=2s", "RESPREAD_STEER=true", "RESPREAD_INTERVAL="},
		file: "settle: 3s\npause: 3s\ninterval: 3s\nwindows: [Sat]",
	}.mustLoad(t)
	got := []time.Duration{s.Policy.Settle, s.Pause, s.Interval, s.MoveTimeout}
	if diff := cmp.Diff([]time.Duration{time.Second, 2 * time.Second, 3 * time.Second, 10 * time.Minute}, got); diff != "" {
		t.Error(diff)
	}
	if s.Policy.Steer || len(s.Policy.Windows) > 0 {
		t.Errorf("flags did not turn off steering and windows: %+v", s.Policy)
	}
}

func TestEverySourceGivesTheSameSettings(t *testing.T) {
	const selector, weekend, nights = "example.com/Tier=Edge,team in (a,B)", "Sat,Sun", "22:00-06:00 Europe/Berlin"
	const yaml = `# réglages
critical-namespaces: [007, web]
critical-selector: ` + selector + `
critical-priority: 1e+09
topology-keys: example.com/Rack
steer: no
strategy: surge
windows:
  - ` + weekend + `
  - ` + nights + `
history-max-age: 1d12h
log-level: debug
listen:
`
	const json = `{"critical-namespaces": ["007", "web"], "critical-selector": "` + selector + `", "critical-priority": 1000000000,
	"topology-keys": ["example.com/Rack"], "steer": false, "strategy": "surge", "windows": ["` + weekend + `", "` + nights + `"],
	"history-max-age": "36h", "log-level": "debug"}`
	const toml = `critical-namespaces = ["007", "web"]
critical-selector = "` + selector + `"
critical-priority = 1_000_000_000
topology-keys = ["example.com/Rack"]
steer = false
strategy = "surge"
windows = ["` + weekend + `", "` + nights + `"]
history-max-age = "36h"
log-level = "debug"
`
	inputs := map[string]input{
		"flags": {args: []string{
			"--critical-namespaces=007,web", "--critical-selector", selector, "--critical-priority=1000000000", "--topology-keys=example.com/Rack",
			"--steer=false", "--strategy=surge", "--windows", weekend, "--windows", nights, "--history-max-age=36h", "--log-level=debug",
		}},
		"environment": {env: []string{
			"RESPREAD_CRITICAL_NAMESPACES=007, web", "RESPREAD_CRITICAL_SELECTOR=" + selector, "RESPREAD_CRITICAL_PRIORITY=1000000000",
			"RESPREAD_TOPOLOGY_KEYS=example.com/Rack", "RESPREAD_STEER=False", "RESPREAD_STRATEGY=surge",
			"RESPREAD_WINDOWS=" + weekend + "; " + nights, "RESPREAD_HISTORY_MAX_AGE=36h\n", "RESPREAD_LOG_LEVEL=DEBUG",
		}},
	}
	for name, text := range map[string]string{"c.yaml": yaml, "c.json": json, "c.TOML": toml, "extensionless": yaml} {
		for form, content := range savedForms(t, text) {
			inputs[name+" "+form] = input{name: name, file: content}
		}
	}

	want := input{}.mustLoad(t)
	want.Policy.Namespaces, want.Policy.TopologyKeys = []string{"007", "web"}, []string{"example.com/Rack"}
	want.Policy.Priority, want.Policy.Steer, want.Policy.Strategy = 1e9, false, state.Surge
	want.HistoryMaxAge, want.LogLevel = 36*time.Hour, slog.LevelDebug
	want.Policy.Selector, _ = labels.Parse(selector)
	for _, text := range []string{weekend, nights} {
		window, _ := rebalance.ParseWindow(text)
		want.Policy.Windows = append(want.Policy.Windows, window)
	}
	for name, in := range inputs {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, in.mustLoad(t), asText); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// savedForms returns a text as various editors and shells save it.
func savedForms(t *testing.T, text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	return map[string]string{
		"clean": text, "CRLF": crlf, "BOM": "\ufeff" + text, "Latin-1": strings.ReplaceAll(text, "é", "\xe9"),
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	}
}

func TestTheseChangeNothing(t *testing.T) {
	inputs := []input{
		{file: "# nothing\n"},
		{file: "topology-keys: &none []\nwindows: *none\n"},
		{file: "---\nsettle: 2m\n---\n"},
		{file: "windows: []\ncritical-selector: \"\"\ntopology-keys:\n"},
		{file: strings.Repeat("\n", maxFileSize)},
		{env: []string{
			"RESPREAD_PORT=tcp://10.0.0.1:8080", "RESPREAD_SERVICE_HOST=10.0.0.1", "RESPREAD_SERVICE_PORT_HTTP_METRICS=8080",
			"RESPREAD_METRICS_PORT_8080_TCP=tcp://10.0.0.1:8080", "RESPREAD_METRICS_PORT_8080_TCP_ADDR=10.0.0.1",
		}},
	}
	for _, name := range []string{"c.yaml", "c.json", "c.toml"} {
		for _, content := range savedForms(t, "") {
			inputs = append(inputs, input{name: name, file: content})
		}
	}
	want := input{}.mustLoad(t)
	for _, in := range inputs {
		if diff := cmp.Diff(want, in.mustLoad(t), asText); diff != "" {
			t.Errorf("%.80v: %s", in, diff)
		}
	}
}

func TestACommandAcceptsSettingsThatItHasNoFlagFor(t *testing.T) {
	s := input{file: "listen: :8080\nlock-namespace: ops", env: []string{"RESPREAD_ONCE=true"}}.mustLoad(t, Everywhere)
	if s.LockNamespace != "ops" {
		t.Errorf("lock-namespace = %q", s.LockNamespace)
	}
}

func TestAFaultStopsOnlyTheCommandsThatNeedTheSetting(t *testing.T) {
	suspend, plan, run := []Scope{Everywhere}, []Scope{Everywhere, Policy}, []Scope{Everywhere, Policy, Run}
	for name, test := range map[string]struct {
		input
		stopsSuspend, stopsPlan bool
	}{
		"a window":          {input{file: "windows: [Sat Europe/Berln]"}, false, true},
		"a variable":        {input{env: []string{"RESPREAD_SETTLE=30"}}, false, true},
		"an unknown key":    {input{file: "windws: [Sat]"}, false, true},
		"a setting of run":  {input{file: "pause: 30"}, false, false},
		"the log's level":   {input{file: "log-level: loud"}, false, true},
		"a flag":            {input{args: []string{"--log-level=loud"}}, true, true},
		"where the lock is": {input{file: "lock-namespace: Not Valid"}, true, true},
	} {
		test.file += "\ncontext: blue"
		check := func(scopes []Scope, stops bool) {
			s, err := test.load(t, scopes...)
			if (err != nil) != stops || !stops && (len(s.Ignored) != 1 || s.Context != "blue" || s.Pause != 30*time.Second) {
				t.Errorf("%s, with scopes %v: got %v and %+v", name, scopes, err, s)
			}
		}
		check(suspend, test.stopsSuspend)
		check(plan, test.stopsPlan)
		check(run, true)
	}
}

func TestStatePath(t *testing.T) {
	home := t.TempDir()
	for want, in := range map[string]input{
		filepath.Join(home, "respread", "history.db"): {env: []string{"XDG_STATE_HOME=" + home}},
		filepath.Join(home, "h.db"):                   {env: []string{"HOME=" + home, "USERPROFILE=" + home}, file: "state: ~/h.db"},
		"":                                            {env: []string{"HOME=", "XDG_STATE_HOME=", "LocalAppData="}},
	} {
		if got := in.mustLoad(t).State; got != want {
			t.Errorf("state = %q, want %q", got, want)
		}
	}
}

func TestFaultsNameTheSettingAndItsSource(t *testing.T) {
	flag := func(arg string) input { return input{args: []string{arg}} }
	env := func(entry string) input { return input{env: []string{entry}} }
	for want, in := range map[string]input{
		`config file c.yaml: unknown key "setle"; the nearest is "settle"`:            {file: "setle: 1m"},
		`unknown key "dryRun"; the nearest is "dry-run"`:                              {file: "dryRun:"},
		`unknown key "Steer"; the nearest is "steer"`:                                 {file: "Steer: {}"},
		`unknown key "selector"; the nearest is "critical-selector"`:                  {file: "selector: a=b"},
		`unknown environment variable RESPREAD_SETLE; the nearest is RESPREAD_SETTLE`: env("RESPREAD_SETLE=1m"),
		`settle (from config file c.yaml): "30" has no unit`:                          {file: "settle: 30", args: []string{"--settle=1s"}},
		`pause (from config file c.json): "30" has no unit`:                           {name: "c.json", file: `{"pause": 30}`},
		`pause (from environment variable RESPREAD_PAUSE): "30" has no unit`:          env("RESPREAD_PAUSE=30"),
		`pause (from flag --pause): "-1s" is negative`:                                flag("--pause=-1s"),
		`interval (from flag --interval): "0s" is less than`:                          flag("--interval=0s"),
		`"2500ms" is not a whole number of seconds`:                                   flag("--lease-duration=2500ms"),
		`"1s" is less than 2s`:                                                        flag("--lease-duration=1s"),
		`max-moves-per-hour (from config file c.toml): "-1" is not a whole number`:    {name: "c.toml", file: "max-moves-per-hour = -1"},
		`"ten" is not a whole number from 0 to 1000`:                                  flag("--max-moves-per-hour=ten"),
		`"1.5" is not a whole number from 1 to 100`:                                   flag("--steer-limit=1.5"),
		`"2147483648" is not a whole number`:                                          flag("--critical-priority=2147483648"),
		`critical-selector (from flag --critical-selector): "a in (" is not a label`:  flag("--critical-selector=a in ("),
		`critical-selector (from config file c.yaml): expected a plain value`:         {file: "critical-selector: {a: b}"},
		`line 1: YAML reads !canary as a tag`:                                         {file: "critical-selector: !canary"},
		`dry-run (from config file c.yaml): "" is not true or false`:                  {file: "dry-run:"},
		`"delete" is not one of auto, evict, surge`:                                   flag("--strategy=delete"),
		`critical-namespaces (from flag --critical-namespaces): "a b" is not valid`:   flag("--critical-namespaces=a b"),
		`windows (from environment variable RESPREAD_WINDOWS): window "Mon 9-5"`:      env("RESPREAD_WINDOWS=Mon 9-5"),
		`"8080" is not an address`:                                                    flag("--listen=8080"),
		`is not valid text`:                                                           {file: "state: caf\xe9.db"},
		`line 2: mapping key "all" already defined`:                                   {file: "all: true\nall: false"},
		`line 2: duplicate object member name`:                                        {name: "c.json", file: "{\"all\": true,\n\"all\": false}"},
		`config file c.toml: line 2:`:                                                 {name: "c.toml", file: "all = true\nsettle = 2m"},
		`line 3: a second YAML document`:                                              {file: "all: true\n---\ndry-run: true"},
		`must end in .toml`:                                                           {name: "c.conf", file: "all = true"},
		`config file c.yaml: it is larger than 1 MiB`:                                 {file: strings.Repeat("\n", maxFileSize+1)},
		`control characters are not allowed`:                                          {file: "a\x00:\x00"}, // UTF-16 without a mark
		`unknown key "\u00a0all"`:                                                     {file: "\u00a0all: true"},
		`config file absent.yaml: `:                                                   flag("--config=absent.yaml"),
	} {
		if _, err := in.load(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFilesThatCostMoreThanTheirSizeAreRefused(t *testing.T) {
	fill := func(text string) string { return strings.Repeat(text, maxFileSize/3/len(text)) }
	for name, text := range map[string]string{
		"arrays.toml":       "a = " + fill("[") + fill("]"),
		"tables.toml":       "a = " + fill("{a="),
		"dotted key.toml":   fill("a.") + "a = 1",
		"keys.toml":         fill("a = 1\n"),
		"arrays.json":       `{"a":` + fill("["),
		"keys.json":         "{" + fill(`"a":1,`),
		"lists.yaml":        "a: " + fill("["),
		"keys.yaml":         strings.Repeat("a: 1\n", maxMarks),
		"bare keys.yaml":    "{" + fill("a,") + "}",
		"long aliases.yaml": "state: &a " + fill("x") + "\nwindows: [" + fill("*a,") + "]",
		"own alias.yaml":    "windows: &a [*a]",
	} {
		if _, err := (input{name: name, file: text}).load(t); err == nil || !strings.Contains(err.Error(), "it has too many keys") {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
	long := input{file: "critical-namespaces: [" + strings.Repeat("team-a, ", 10_000) + "web]"}
	if got := long.mustLoad(t).Policy.Namespaces; !slices.Contains(got, "web") {
		t.Errorf("a long list lost its end: %d namespaces", len(got))
	}
}
