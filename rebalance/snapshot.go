package rebalance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// Snapshot is a cluster at one moment, with respread's journal. It never changes.
type Snapshot struct {
	cluster *cluster.Snapshot
	journal state.Journal
	now     time.Time
	// leader is nil for a dump, which is judged by the settings that come with the command alone.
	leader *state.Settings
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
	return &Snapshot{cluster: store.Snapshot(), journal: stored, now: time.Now(), leader: stored.Settings}, nil
}

// LeadersSettings returns what the leader of a live cluster published, or nil.
func (s *Snapshot) LeadersSettings() *state.Settings { return s.leader }

// ReadLeadersSettings is LeadersSettings without reading the rest of the cluster.
func ReadLeadersSettings(ctx context.Context, config *rest.Config, lockNamespace string) (*state.Settings, error) {
	client, err := live.Connect(config)
	if err != nil {
		return nil, err
	}
	var stored state.Journal
	err = retry.Briefly(ctx, func() (err error) {
		stored, err = journal.Store{Client: client, Namespace: lockNamespace}.Read(ctx)
		return err
	})
	return stored.Settings, err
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

// PodKind is the kind with which FindWorkloadOrPod is asked for a pod.
const PodKind = "Pod"

// FindWorkloadOrPod is Find for a name that may be a pod's, for which it returns the pod's
// workload. The pod may be gone, if one of the journal's moves took it away or made it.
func (s *Snapshot) FindWorkloadOrPod(ref state.Workload) (state.Workload, error) {
	workload, err := s.Find(ref)
	if err == nil || ref.Kind != "" && ref.Kind != PodKind {
		return workload, err
	}
	hasName := func(pod *cluster.Pod) bool { return pod.Name == ref.Name }
	for _, w := range s.cluster.Workloads {
		if w.Ref.Namespace == ref.Namespace && (slices.ContainsFunc(w.Replicas, hasName) || slices.ContainsFunc(w.Released, hasName)) {
			return w.Ref, nil
		}
	}
	for _, move := range slices.Backward(s.journal.KnownMoves()) {
		if move.Workload.Namespace == ref.Namespace && (move.Pod == ref.Name || move.Replacement == ref.Name) {
			return s.Find(move.Workload)
		}
	}
	if s.cluster.Pods.Get(cluster.Key{Namespace: ref.Namespace, Name: ref.Name}) != nil {
		return ref, fmt.Errorf("pod %s is no replica of a workload that respread moves", ref.Name)
	}
	if ref.Kind == PodKind {
		return ref, fmt.Errorf("there is no pod %s in namespace %s, and no recent move had one", ref.Name, ref.Namespace)
	}
	return ref, fmt.Errorf("there is no workload %s in namespace %s, nor a pod of that name", ref.Name, ref.Namespace)
}

func (s *Snapshot) input(policy Policy) planner.Input {
	noSurge := s.leader != nil && s.leader.NoSurge
	return planner.Input{Cluster: s.cluster, Policy: policy, Journal: s.journal, Now: s.now, NoSurge: noSurge}
}
