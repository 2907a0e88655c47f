package rebalance

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// Snapshot is a cluster at one moment, with respread's journal. It never changes.
type Snapshot struct {
	cluster *cluster.Snapshot
	journal state.Journal
	now     time.Time
}

// Load reads a cluster, and writes nothing. It calls progress, unless nil, with the number of objects so far.
func Load(ctx context.Context, config *rest.Config, lockNamespace string, progress func(objects int)) (*Snapshot, error) {
	client, err := live.Connect(config)
	if err != nil {
		return nil, err
	}
	stored, err := journal.Store{Client: client, Namespace: lockNamespace}.Read(ctx)
	if err != nil {
		return nil, err
	}
	store, err := live.List(ctx, client, progress)
	if err != nil {
		return nil, err
	}
	return &Snapshot{cluster: store.Snapshot(), journal: stored, now: time.Now()}, nil
}

// HasNamespace reports whether the namespace exists, or anything is in it.
func (s *Snapshot) HasNamespace(name string) bool { return s.cluster.Namespaces[name] != nil }

// Find returns the workload of that namespace and name. The kind may be in any case, or
// empty for the first kind that has one. It is an error if there is none.
func (s *Snapshot) Find(ref state.Workload) (state.Workload, error) {
	for _, w := range s.cluster.Workloads {
		if w.Ref.Namespace == ref.Namespace && w.Ref.Name == ref.Name && (ref.Kind == "" || strings.EqualFold(ref.Kind, w.Ref.Kind)) {
			return w.Ref, nil
		}
	}
	return ref, fmt.Errorf("there is no %s %s in namespace %s", cmp.Or(ref.Kind, "workload"), ref.Name, ref.Namespace)
}

func (s *Snapshot) input(policy Policy) planner.Input {
	return planner.Input{Cluster: s.cluster, Policy: policy, Journal: s.journal, Now: s.now}
}
