package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

const (
	// serviceAccountToken is where client-go finds the credentials of the pod that it runs in.
	serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token" //nolint:gosec // a path, and no secret
	// maxPublishedBytes leaves most of the journal's ConfigMap to the moves.
	maxPublishedBytes = 128 << 10
)

var errLimitsUnread = errors.New("look for the leader's limits")

// inherit makes a command that only reads judge the cluster as its leader does. It returns a note that says so.
func inherit(settings *config.Settings, leader *state.Settings) (note string, err error) {
	if len(leader.Values) == 0 {
		return "The leader's settings are too large to publish, so they are not used here, and it may judge otherwise.", nil
	}
	result, err := settings.Inherit(leader.Values)
	if err != nil {
		return "", err
	}
	note = "Using the settings that the leader published"
	if len(result.Taken) > 0 {
		note += ": " + describeTaken(result.Taken)
	}
	note += "."
	if leader.NoSurge {
		note += " It lacks the RBAC permission to surge."
	}
	if len(result.Declined) > 0 {
		note += " Yours differ: " + describeDeclined(result.Declined) + "."
	}
	if len(result.Unknown) > 0 {
		note += " This release does not know " + strings.Join(result.Unknown, ", ") + "."
	}
	return note, nil
}

// takeLeadersLimits holds a run from outside the cluster to the limits of the respread that looks after it.
func (a *app) takeLeadersLimits(ctx context.Context, cluster *rest.Config) error {
	// An installation has only its own settings. If it inherited from itself, no limit could ever be removed.
	if inCluster(cluster) {
		return nil
	}
	leader, err := rebalance.ReadLeadersSettings(ctx, cluster, a.settings.LockNamespace)
	if err != nil {
		return fmt.Errorf("%w: %w", errLimitsUnread, err)
	}
	if leader == nil {
		return nil
	}
	mayBeItsOwn := !a.settings.Once && leader.Pod == nil
	if mayBeItsOwn {
		return nil
	}
	result, err := a.settings.InheritLimits(leader.Values)
	if err != nil {
		return err
	}
	if len(result.Taken) > 0 {
		a.log.Info("keeping to the limits that the leader published", "settings", describeTaken(result.Taken))
	}
	if len(result.Declined) > 0 {
		a.log.Info("some settings differ from those that the leader published", "settings", describeDeclined(result.Declined))
	}
	if len(result.Unknown) > 0 {
		a.log.Warn("the leader has settings that this release does not know", "settings", strings.Join(result.Unknown, ", "))
	}
	return nil
}

// settingsToPublish returns nil for a run that is only passing through, and whose settings say nothing of what happens next.
func (a *app) settingsToPublish(cluster *rest.Config) *state.Settings {
	oneWorkload := a.settings.Policy.Only != state.Workload{}
	if oneWorkload || a.settings.Once && !inCluster(cluster) {
		return nil
	}
	settings := &state.Settings{Values: a.settings.Published()}
	if size := len(describeSettings(settings.Values)); size > maxPublishedBytes {
		a.log.Warn("the settings are too large to publish, so other commands cannot use them", "bytes", size)
		settings.Values = nil
	}
	if inCluster(cluster) {
		// Without these two, status only lacks the command for the log.
		namespace, _ := a.currentNamespace()
		name, _ := os.Hostname()
		if namespace != "" && name != "" {
			settings.Pod = &state.PodName{Namespace: namespace, Name: name}
		}
	}
	return settings
}

func inCluster(cluster *rest.Config) bool { return cluster.BearerTokenFile == serviceAccountToken }

func describeTaken(taken []config.Difference) string {
	values := map[string]string{}
	for _, difference := range taken {
		values[difference.Name] = difference.Leaders
	}
	return describeSettings(values)
}

func describeDeclined(declined []config.Difference) string {
	var parts []string
	for _, d := range declined {
		parts = append(parts, fmt.Sprintf("%s=%s (the leader has %s)", d.Name, quoteIfNeeded(d.Own), quoteIfNeeded(d.Leaders)))
	}
	return strings.Join(parts, ", ")
}

// describeUnusual names only the settings that are not at their default.
func describeUnusual(published map[string]string) string {
	unusual := config.Unusual(published)
	if len(unusual) == 0 {
		return "the defaults"
	}
	return describeSettings(unusual)
}

func describeSettings(values map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, name+"="+quoteIfNeeded(values[name]))
	}
	return strings.Join(parts, ", ")
}

func quoteIfNeeded(text string) string {
	if text == "" || strings.ContainsAny(text, " ,;") {
		return strconv.Quote(text)
	}
	return text
}
