package chart_test

import (
	"fmt"
	"testing"

	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/tools"
)

// These pods are in testdata/objects.yaml. Their costs are respread's, the owner's, and the owner's over respread's.
const (
	rankedPod      = "/api/v1/namespaces/default/pods/ranked"
	costlyPod      = "/api/v1/namespaces/default/pods/costly"
	overwrittenPod = "/api/v1/namespaces/default/pods/overwritten"
)

// costs takes the two values as JSON.
func costs(cost, mark string) string {
	return fmt.Sprintf(`{"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": %s, "respread.io/deletion-cost": %s}}}`, cost, mark)
}

var costRemovals = []request{
	patch("remove its cost", rankedPod, costs("null", "null"), allowed),
	patch("remove its mark from an overwritten cost", overwrittenPod, costs(`"5"`, "null"), allowed),
	patch("remove an overwritten cost", overwrittenPod, costs("null", "null"), byPolicy),
	patch("remove the owner's cost", costlyPod, costs("null", "null"), byPolicy),
	patch("pass its cost off as the owner's", rankedPod, costs(`"900"`, "null"), byPolicy),
}

func TestAnAccountThatEvictsMayOnlyWriteItsOwnCosts(t *testing.T) {
	tools.SkipBefore(t, played.FirstWithPolicies, "an account that may only write costs")
	_, account := install(t, `config.strategy="evict"`)
	checkAll(t, account, []request{
		patch("release", ownedPod, relabel(release, formerSet, web), byPolicy),
		patch("annotate a pod", rankedPod, `{"metadata": {"annotations": {"a": "b"}}}`, byPolicy),
		patch("set a cost", ownedPod, costs(`"900"`, `"900"`), allowed),
		patch("change its cost", rankedPod, costs(`"800"`, `"800"`), allowed),
		patch("set a cost with no mark", ownedPod, costs(`"900"`, "null"), byPolicy),
		patch("set a large cost", ownedPod, costs(`"2000000000"`, `"2000000000"`), byPolicy),
		patch("set a negative cost", ownedPod, costs(`"-1"`, `"-1"`), byPolicy),
		patch("change the owner's cost", costlyPod, costs(`"900"`, `"900"`), byPolicy),
		patch("mark the owner's cost", costlyPod, costs(`"5"`, `"5"`), byPolicy),
		patch("take an overwritten cost back", overwrittenPod, costs(`"900"`, `"900"`), byPolicy),
	}, costRemovals)
}

func TestCostsMayOnlyBeRemovedOnceTurnedOff(t *testing.T) {
	_, account := install(t, "config.order-scale-down=false", "rbac.allowSurge=true")
	checkAll(t, account, []request{patch("set a cost", ownedPod, costs(`"900"`, `"900"`), byPolicy)}, costRemovals)
}
