package audit

import (
	"testing"

	"github.com/respread/respread/rebalance/internal/cluster"
)

func TestOnlyADumpThatLacksSomethingIsPartial(t *testing.T) {
	podless := []app{{spec: "replicas: 2"}}
	refused := map[*cluster.Kind]string{cluster.ReplicaSets: `
		metadata: {name: web-h, namespace: kube-system, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web, controller: true}]},
		spec: {replicas: 2},
		status: {conditions: [{type: ReplicaFailure, status: "True", message: exceeded quota}]}`}
	twoRevisions := []app{{kind: "Rollout", on: "n2 n1 n1", first: "ownerReferences: [{apiVersion: apps/v1, kind: Rollout, name: web, uid: green, controller: true}]"}}
	for name, c := range map[string]struct {
		world         world
		partial, down bool
	}{
		"a workload with no pod":                {world: world{apps: podless}, partial: true},
		"one that cannot create any":            {world: world{apps: podless, objects: refused}, down: true},
		"one in a live cluster with no version": {world: world{apps: podless, live: true}, down: true},
		"two revisions, and no Services":        {world: world{apps: twoRevisions}, partial: true},
		"two revisions, and their Service":      {world: world{apps: twoRevisions, objects: service}},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.world.audit(t)
			if got.Partial != c.partial {
				t.Errorf("partial is %t, want %t", got.Partial, c.partial)
			}
			if down := len(got.Down) > 0; down != c.down {
				t.Errorf("down is %t, want %t", down, c.down)
			}
		})
	}
}
