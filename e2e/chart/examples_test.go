package chart_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestExamplesDoWhatTheySay(t *testing.T) {
	defaults, _ := rights(t, render(t))
	examples := map[string]struct{ has, writes []string }{
		"k3s.yaml":           {[]string{"replicas: 1", "all: true"}, defaults},
		"eks-karpenter.yaml": {[]string{"karpenter.sh/nodepool", "CriticalAddonsOnly", "restack-limit: 2"}, defaults},
		"gke-autopilot.yaml": {[]string{"kind: ResourceQuota", "steer: false"}, []string{
			"create configmaps in respread", "create events", "create leases in respread", "create pods/eviction", "patch pods",
			"update configmaps respread in respread", "update leases respread in respread",
		}},
		"watch-only.yaml": {[]string{"dry-run: true", "all: true"}, nil},
	}
	files, err := os.ReadDir(filepath.Join(chartDir, "examples"))
	must(t, err)
	if len(files) != len(examples) {
		t.Errorf("there are %d examples, and %d are tested", len(files), len(examples))
	}
	for name, want := range examples {
		t.Run(name, func(t *testing.T) {
			out := render(t, "--values="+filepath.Join(chartDir, "examples", name))
			if lacking := slices.DeleteFunc(want.has, func(text string) bool { return strings.Contains(string(out), text) }); len(lacking) > 0 {
				t.Errorf("the output lacks %q", lacking)
			}
			writes, _ := rights(t, out)
			if diff := cmp.Diff(want.writes, writes); diff != "" {
				t.Errorf("writes (-want +got):\n%s", diff)
			}
		})
	}
}
