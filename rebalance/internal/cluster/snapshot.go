package cluster

import (
	"iter"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/respread/respread/state"
)

// Snapshot is the cluster at one moment. Nothing may change it.
type Snapshot struct {
	// Hosts is sorted by name, and Workloads by namespace, name and kind.
	Hosts     []*Host
	Workloads []*Workload
	// Namespaces has an entry for each namespace that anything is in, even when that kind is absent.
	Namespaces map[string]*Namespace
	// FromDump is true if it was read from files, which may hold only a part of the cluster.
	FromDump bool
	// LeftOut names namespaces that a support bundle does not cover. If there is one, any node may have pods that are not known.
	LeftOut []string
	// Version is that of the API server, or nil where it is not known, as in a dump.
	Version *version.Version

	Pods           Records[Pod]
	Services       Records[Service]
	Claims         Records[Claim]
	Volumes        Records[Volume]
	CSINodes       Records[CSINode]
	Attachments    Records[Attachment]
	RuntimeClasses Records[RuntimeClass]
	Jobs           Records[Job]
	Webhooks       []Webhook
	// EvictionWebhook is respread's own, or nil if that is not installed.
	EvictionWebhook *Webhook
	// Released holds the Released pods of all workloads, and FalselyReleased those
	// that have the label of one and nothing more. Both are sorted by namespace and name.
	Released, FalselyReleased []*Pod

	store       *Store
	hostIndexes map[string]int
	// leases holds the Leases that a pod of each name may hold.
	leases map[string][]*Lease
}

// Workload returns the workload, or nil.
func (s *Snapshot) Workload(ref state.Workload) *Workload {
	namespace := s.Namespaces[ref.Namespace]
	if namespace == nil {
		return nil
	}
	return namespace.workload(ref)
}

// WorkloadOf returns the workload of which a pod is a replica, or was until it began to terminate. It is nil for any other pod.
func (s *Snapshot) WorkloadOf(pod *Pod) *Workload {
	namespace := s.Namespaces[pod.Namespace]
	if namespace == nil {
		return nil
	}
	return namespace.workloadOfShape[pod.Shape]
}

// ByShape yields the pods of each shape, in no order.
func (s *Snapshot) ByShape() iter.Seq2[*Shape, []*Pod] {
	return func(yield func(*Shape, []*Pod) bool) {
		for _, namespace := range s.Namespaces {
			for shape, pods := range namespace.byShape {
				if !yield(shape, pods) {
					return
				}
			}
		}
	}
}

// ByShapeWithRules is ByShape for only the pods that have host ports or affinity terms for other pods.
func (s *Snapshot) ByShapeWithRules() iter.Seq2[*Shape, []*Pod] {
	return func(yield func(*Shape, []*Pod) bool) {
		for _, namespace := range s.Namespaces {
			for _, shape := range namespace.shapesWithRules {
				if !yield(shape, namespace.byShape[shape]) {
					return
				}
			}
		}
	}
}

// Has is false for a kind that is absent, as it may be from a dump, and true if the cluster merely has none.
func (s *Snapshot) Has(kind *Kind) bool { return s.store.Has(kind) }

// IsMissing reports whether an object is named, and known not to exist.
func (s *Snapshot) IsMissing(kind *Kind, key Key) bool {
	return key.Name != "" && s.Has(kind) && !s.store.tables[kind].has(key)
}

// Store returns the snapshot's records, in a store that may be changed.
func (s *Snapshot) Store() *Store { return s.store.Clone() }

// Snapshot indexes the records as they are now.
func (s *Store) Snapshot() *Snapshot { return s.SnapshotAfter(nil) }

// SnapshotAfter is Snapshot, but shares with an earlier one, which may be nil, each host and each
// namespace that has not changed. Its cost therefore follows the changes, and not the number of pods.
func (s *Store) SnapshotAfter(earlier *Snapshot) *Snapshot {
	if earlier == nil || !s.hasKindsOf(earlier.store) {
		earlier = &Snapshot{store: &Store{}}
	} else if !s.wasTouchedSince(earlier.store) {
		return earlier
	}
	snapshot := newSnapshot(s.Clone())
	changedNodes := recordsOf[Node](s, Nodes).changedSince(recordsOf[Node](earlier.store, Nodes))
	// A node that comes or goes shifts the Index of the others.
	hasSameNodes := !slices.ContainsFunc(changedNodes, replacement[Node].cameOrWent)
	if hasSameNodes {
		snapshot.takeOverHosts(earlier, changedNodes)
	} else {
		snapshot.indexAllHosts()
	}

	snapshot.Namespaces = make(map[string]*Namespace, len(earlier.Namespaces))
	maps.Copy(snapshot.Namespaces, earlier.Namespaces)
	for name := range snapshot.outdatedNamespaces(earlier, changedNodes) {
		changedPods := snapshot.Pods.replacedIn(name, earlier.Pods)
		if hasSameNodes {
			snapshot.updateHosts(earlier, changedPods)
		}
		snapshot.indexNamespace(name, earlier.Namespaces[name].pods().with(changedPods))
	}

	snapshot.Workloads = make([]*Workload, 0, len(earlier.Workloads))
	for _, name := range slices.Sorted(maps.Keys(snapshot.Namespaces)) {
		namespace := snapshot.Namespaces[name]
		snapshot.Workloads = append(snapshot.Workloads, namespace.Workloads...)
		snapshot.Released = append(snapshot.Released, namespace.released...)
		snapshot.FalselyReleased = append(snapshot.FalselyReleased, namespace.falselyReleased...)
	}
	return snapshot
}

// newSnapshot has no hosts and no namespaces yet.
func newSnapshot(store *Store) *Snapshot {
	s := &Snapshot{
		store:          store,
		Version:        store.version,
		Pods:           recordsOf[Pod](store, Pods),
		Services:       recordsOf[Service](store, Services),
		Claims:         recordsOf[Claim](store, Claims),
		Volumes:        recordsOf[Volume](store, Volumes),
		CSINodes:       recordsOf[CSINode](store, CSINodes),
		Attachments:    recordsOf[Attachment](store, Attachments),
		RuntimeClasses: recordsOf[RuntimeClass](store, RuntimeClasses),
		Jobs:           recordsOf[Job](store, Jobs),
	}
	s.indexLeases(recordsOf[Lease](store, Leases))
	for _, kind := range []*Kind{MutatingWebhooks, ValidatingWebhooks} {
		for _, hooks := range recordsOf[Webhooks](store, kind).sortedIn("") {
			s.addWebhooks(*hooks)
		}
	}
	return s
}

// outdatedNamespaces returns those that cannot be taken over from an earlier snapshot.
func (s *Snapshot) outdatedNamespaces(earlier *Snapshot, changedNodes []replacement[Node]) sets.Set[string] {
	outdated := sets.New[string]()
	for kind, table := range s.store.tables {
		if kind != Leases {
			outdated.Insert(table.touchedSince(earlier.store.tables[kind])...)
		}
	}
	outdated.Delete(metav1.NamespaceNone)
	for _, namespace := range recordsOf[Namespace](s.store, Namespaces).changedSince(recordsOf[Namespace](earlier.store, Namespaces)) {
		outdated.Insert(namespace.key.Name)
	}
	// Workloads and groups depend on the zones of their nodes, and on whether those are Ready.
	for _, node := range changedNodes {
		if !changesTopology(node) {
			continue
		}
		for _, host := range []*Host{earlier.Host(node.key.Name), s.Host(node.key.Name)} {
			if host == nil {
				continue
			}
			for _, pod := range host.Pods {
				outdated.Insert(pod.Namespace)
			}
		}
	}
	return outdated
}
