package mark

import (
	"slices"
	"strings"
)

// IsZoneKey reports whether a label, or a topology key, names the zone.
func IsZoneKey(key string) bool {
	return slices.ContainsFunc(conventionsByMeaning[Zone], func(c Convention) bool { return c.Key == key })
}

// KeptTopology has the node labels whose values a pod's replacement must, or would rather, find again.
// OpenKruise's PersistentPodState remembers them, and its webhook adds them to the new pod.
type KeptTopology struct{ Required, Preferred []string }

// ReadKeptTopology returns what a workload's annotations ask for, or nil.
func ReadKeptTopology(annotations map[string]string) *KeptTopology {
	if !Answer(annotations[persistentStateKey]).Yes() {
		return nil
	}
	isComma := func(r rune) bool { return r == ',' }
	return &KeptTopology{
		Required:  strings.FieldsFunc(annotations[requiredTopologyKey], isComma),
		Preferred: strings.FieldsFunc(annotations[preferredTopologyKey], isComma),
	}
}
