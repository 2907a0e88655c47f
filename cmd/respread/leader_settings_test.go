package main

import (
	"strings"
	"testing"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

func TestTheNoteSaysWhetherTheLeadersSettingsAreUsed(t *testing.T) {
	for want, published := range map[string]map[string]string{
		"Using the settings that the leader published: all=true.": {"all": "true"},
		"too large to publish, so they are not used":              nil,
	} {
		settings := config.Settings{Options: rebalance.DefaultOptions()}
		note, err := inherit(&settings, &state.Settings{Values: published})
		if err != nil || !strings.Contains(note, want) {
			t.Errorf("got %q and %v, want %q", note, err, want)
		}
	}
}
