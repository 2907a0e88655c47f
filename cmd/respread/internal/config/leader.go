package config

import (
	"errors"
	"maps"
	"slices"

	"github.com/respread/respread/rebalance"
)

// Published returns the settings that decide what moves, for a leader to publish. None of them is a path or a credential.
func (s *Settings) Published() map[string]string {
	values := map[string]string{}
	for _, setting := range s.table() {
		if setting.scope == Policy {
			values[setting.name] = setting.value.text()
		}
	}
	return values
}

// Unusual returns the published settings that are not at this release's default.
func Unusual(published map[string]string) map[string]string {
	defaults := defaultSettings().Published()
	unusual := map[string]string{}
	for name, text := range published {
		if text != defaults[name] {
			unusual[name] = text
		}
	}
	return unusual
}

func defaultSettings() *Settings {
	return &Settings{Options: rebalance.DefaultOptions()}
}

// Inheritance is what became of the leader's settings. Each list is sorted by name.
type Inheritance struct {
	// Taken are those that changed a setting here.
	Taken []Difference
	// Declined are those for which a setting here keeps another value.
	Declined []Difference
	// Unknown names those of a later release.
	Unknown []string
}

// Difference is a setting with its value here and at the leader.
type Difference struct{ Name, Own, Leaders string }

// Inherit takes the leader's value for each setting that no flag, variable or file gave.
func (s *Settings) Inherit(published map[string]string) (Inheritance, error) {
	return s.inherit(published, func(string, rebalance.Policy) bool { return true })
}

// InheritLimits is Inherit for a command that moves pods. It takes only the settings that hold moves back,
// since the leader may be long gone, and what it left behind is no consent to move more.
func (s *Settings) InheritLimits(published map[string]string) (Inheritance, error) {
	return s.inherit(published, isLimit)
}

// isLimit reports whether the leader's value of a setting allows no more than the default does.
func isLimit(name string, leader rebalance.Policy) bool {
	usual := rebalance.DefaultPolicy()
	switch name {
	case "only-namespaces", "exclude-namespaces", "exclude-selector", "primary-selectors", "windows", "strategy", "steer", "order-scale-down":
		return true
	case "critical-priority":
		return leader.Priority > usual.Priority
	case "settle":
		return leader.Settle > usual.Settle
	case "steer-limit":
		return leader.SteerLimit < usual.SteerLimit
	case "max-moves-per-hour":
		return leader.MovesPerHour < usual.MovesPerHour
	case "restack-limit":
		return leader.RestackLimit > 0 && leader.RestackLimit < usual.RestackLimit
	}
	return false
}

func (s *Settings) inherit(published map[string]string, wanted func(name string, leader rebalance.Policy) bool) (Inheritance, error) {
	const source = "the leader's settings"
	var result Inheritance
	var faults []error
	leader := defaultSettings()
	ownTable, leaderTable := s.table(), leader.table()
	for _, name := range slices.Sorted(maps.Keys(published)) {
		i := slices.IndexFunc(ownTable, func(own setting) bool { return own.name == name && own.scope == Policy })
		if i < 0 {
			result.Unknown = append(result.Unknown, name)
			continue
		}
		difference := Difference{Name: name, Own: ownTable[i].value.text(), Leaders: published[name]}
		if difference.Own == difference.Leaders {
			continue
		}
		if s.given[name] {
			result.Declined = append(result.Declined, difference)
			continue
		}
		if err := leaderTable[i].read(difference.Leaders, source); err != nil {
			faults = append(faults, err)
			continue
		}
		if !wanted(name, leader.Policy) {
			result.Declined = append(result.Declined, difference)
			continue
		}
		faults = append(faults, ownTable[i].read(difference.Leaders, source))
		result.Taken = append(result.Taken, difference)
	}
	return result, errors.Join(faults...)
}
