package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// unusualPolicy has another value than the default for every setting that decides what moves.
const unusualPolicy = `
all: true
critical-namespaces: [shop, web]
critical-selector: tier in (a,b),!canary
critical-priority: 5
only-namespaces: [shop]
exclude-namespaces: [data]
exclude-selector: keep=true
movable-selector: cache
primary-selectors: ["role=main,db=a", leader]
any-architecture: true
scheduler-names: []
topology-keys: [example.com/rack]
settle: 1s
steer: false
steer-with: gate
steer-limit: 50
strategy: evict
max-moves-per-hour: 100
restack-limit: 0
halt: namespace
windows: ["Sat,Sun", "22:00-06:00 Europe/Berlin"]
`

func TestPublishedSettingsGiveTheLeadersPolicy(t *testing.T) {
	leader, laptop := input{file: unusualPolicy}.mustLoad(t), input{}.mustLoad(t)
	if unusual := Unusual(laptop.Published()); len(unusual) > 0 {
		t.Errorf("the defaults count as unusual: %v", unusual)
	}
	if _, err := laptop.Inherit(leader.Published()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(leader.Policy, laptop.Policy, asText); diff != "" {
		t.Error(diff)
	}
}

func TestNoPathOrAddressIsPublishedOrInherited(t *testing.T) {
	settings := input{}.mustLoad(t)
	published := settings.Published()
	for _, s := range settings.table() {
		if _, found := published[s.name]; found && (s.value.kind == "file" || s.value.kind == "address") {
			t.Errorf("%s is published", s.name)
		}
	}
	got, err := settings.Inherit(map[string]string{"kubeconfig": "other", "later": "1"})
	if diff := cmp.Diff(Inheritance{Unknown: []string{"kubeconfig", "later"}}, got); err != nil || diff != "" || settings.Kubeconfig != "" {
		t.Errorf("%v, kubeconfig %q\n%s", err, settings.Kubeconfig, diff)
	}
}

func TestAFlagVariableOrFileBeatsTheLeader(t *testing.T) {
	s := input{args: []string{"--all=false"}, env: []string{"RESPREAD_SETTLE=1m"}, file: "windows: []"}.mustLoad(t)
	got, err := s.Inherit(map[string]string{"all": "true", "settle": "5m0s", "windows": "Sat", "halt": "namespace", "steer": "true"})
	want := Inheritance{
		Taken:    []Difference{{"halt", "cluster", "namespace"}},
		Declined: []Difference{{"all", "false", "true"}, {"settle", "1m0s", "5m0s"}, {"windows", "", "Sat"}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestARunInheritsOnlyLimits(t *testing.T) {
	const stricter = "critical-priority: 2000001000\nsettle: 5m\nsteer-limit: 2\nmax-moves-per-hour: 0\nrestack-limit: 1"
	for file, want := range map[string]string{
		unusualPolicy: `{only-namespaces: shop, exclude-namespaces: data, exclude-selector: keep=true, steer: false, strategy: evict,
			primary-selectors: ["role=main,db=a", leader], windows: ["Sat,Sun", "22:00-06:00 Europe/Berlin"]}`,
		stricter: stricter,
	} {
		leader, laptop := input{file: file}.mustLoad(t), input{}.mustLoad(t)
		if _, err := laptop.InheritLimits(leader.Published()); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(input{file: want}.mustLoad(t).Policy, laptop.Policy, asText); diff != "" {
			t.Error(diff)
		}
	}
}

func TestALimitThatCannotBeReadIsAnError(t *testing.T) {
	s := input{}.mustLoad(t)
	_, err := s.InheritLimits(map[string]string{"windows": "full moon"})
	if err == nil || !strings.Contains(err.Error(), "windows (from the leader's settings)") {
		t.Errorf("got %v", err)
	}
}
