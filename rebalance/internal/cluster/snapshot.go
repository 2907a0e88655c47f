package cluster

import (
	"iter"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/respread/respread/state"
)

// Snapshot is the cluster at one moment. Nothing may change it. A map is nil when
// its kind is absent, as it may be from a dump, and empty when the cluster has none.
type Snapshot struct {
	// Hosts is sorted by name, and Workloads by namespace, name and kind.
	Hosts     []*Host
	Workloads []*Workload
	// Namespaces has an entry for each namespace that anything is in, even when that kind is absent.
	Namespaces map[string]*Namespace
	// Absent lists the kinds that were never read.
	Absent []*Kind
	// FromDump is true if it was read from files, which may hold only a part of the cluster.
	FromDump bool
	// LeftOut names namespaces that a support bundle does not cover. If there is one, any node may have pods that are not known.
	LeftOut []string
	// Version is that of the API server, or nil where it is not known, as in a dump.
	Version *version.Version

	Pods            map[Key]*Pod
	Services        map[Key]*Service
	Claims          map[Key]*Claim
	Volumes         map[Key]*Volume
	CSINodes        map[Key]*CSINode
	Attachments     map[Key]*Attachment
	ServiceAccounts map[Key]*Presence
	PriorityClasses map[Key]*Presence
	RuntimeClasses  map[Key]*RuntimeClass
	Jobs            map[Key]*Job
	Webhooks        []Webhook
	// EvictionWebhook is respread's own, or nil if that is not installed.
	EvictionWebhook *Webhook
	// Released holds the Released pods of all workloads, and FalselyReleased those
	// that have the label of one and nothing more. Both are sorted by name.
	Released, FalselyReleased []*Pod
	// ByShape holds the pods of each shape, in no order.
	ByShape map[*Shape][]*Pod

	hosts map[string]*Host
	// workloads has the workload of each shape whose pods are replicas.
	workloads map[*Shape]*Workload
	// leases holds the Leases that a pod of each name may hold.
	leases map[string][]*Lease
}

// Host is a node with the pods that take room on it.
type Host struct {
	*Node
	// Index is the host's place in Snapshot.Hosts.
	Index int
	// Pods includes terminating ones. Neither list is in any order.
	Pods, Nominees []*Pod
	Requested      Resources
}

// Host returns the node of that name, or nil.
func (s *Snapshot) Host(name string) *Host { return s.hosts[name] }

// Workload returns the workload, or nil.
func (s *Snapshot) Workload(ref state.Workload) *Workload {
	i, found := slices.BinarySearchFunc(s.Workloads, ref, func(w *Workload, ref state.Workload) int { return CompareWorkloads(w.Ref, ref) })
	if !found {
		return nil
	}
	return s.Workloads[i]
}

// WorkloadOf returns the workload of which a pod is a replica, or was until it began to terminate. It is nil for any other pod.
func (s *Snapshot) WorkloadOf(pod *Pod) *Workload { return s.workloads[pod.Shape] }

// Has reports whether a kind was read.
func (s *Snapshot) Has(kind *Kind) bool { return !slices.Contains(s.Absent, kind) }

// Snapshot indexes the store, which must not change afterwards: Clone it first.
func (s *Store) Snapshot() *Snapshot {
	snapshot := &Snapshot{
		Version:         s.version,
		Namespaces:      map[string]*Namespace{},
		Pods:            itemsOf[Pod](s, Pods),
		Services:        itemsOf[Service](s, Services),
		Claims:          itemsOf[Claim](s, Claims),
		Volumes:         itemsOf[Volume](s, Volumes),
		CSINodes:        itemsOf[CSINode](s, CSINodes),
		Attachments:     itemsOf[Attachment](s, Attachments),
		ServiceAccounts: itemsOf[Presence](s, ServiceAccounts),
		PriorityClasses: itemsOf[Presence](s, PriorityClasses),
		RuntimeClasses:  itemsOf[RuntimeClass](s, RuntimeClasses),
		Jobs:            itemsOf[Job](s, Jobs),
		hosts:           map[string]*Host{},
	}
	for _, kind := range AllKinds {
		if !s.Has(kind) {
			snapshot.Absent = append(snapshot.Absent, kind)
		}
	}
	for _, node := range sorted(itemsOf[Node](s, Nodes)) {
		host := &Host{Node: node, Index: len(snapshot.Hosts)}
		snapshot.Hosts = append(snapshot.Hosts, host)
		snapshot.hosts[node.Name] = host
	}
	snapshot.indexLeases(itemsOf[Lease](s, Leases))
	for _, kind := range []*Kind{MutatingWebhooks, ValidatingWebhooks} {
		for _, hooks := range sorted(itemsOf[Webhooks](s, kind)) {
			snapshot.addWebhooks(*hooks)
		}
	}
	snapshot.fillNamespaces(s)
	snapshot.placePods(s)
	snapshot.findReleased()
	snapshot.findGroups()
	return snapshot
}

func (s *Snapshot) fillNamespaces(store *Store) {
	for key, record := range itemsOf[Namespace](store, Namespaces) {
		s.Namespaces[key.Name] = new(*record)
	}
	for key, budget := range sorted(itemsOf[Budget](store, Budgets)) {
		s.namespace(key.Namespace).addBudget(budget)
	}
	for key, quota := range sorted(itemsOf[Quota](store, Quotas)) {
		namespace := s.namespace(key.Namespace)
		namespace.Quotas = append(namespace.Quotas, quota)
	}
	for key, limits := range sorted(itemsOf[LimitRange](store, LimitRanges)) {
		namespace := s.namespace(key.Namespace)
		namespace.LimitRanges = append(namespace.LimitRanges, limits)
	}
	for key, service := range s.Services {
		if service.Selector.Has(appsv1.DefaultDeploymentUniqueLabelKey) {
			namespace := s.namespace(key.Namespace)
			namespace.HashServices = append(namespace.HashServices, key)
			slices.SortFunc(namespace.HashServices, Key.Compare)
		}
	}
}

func (s *Snapshot) placePods(store *Store) {
	// Siblings have one namespace and one owner, and lie near each other in memory.
	s.ByShape = map[*Shape][]*Pod{}
	for _, pod := range s.Pods {
		s.ByShape[pod.Shape] = append(s.ByShape[pod.Shape], pod)
	}
	finder := newWorkloadFinder(store, s.hosts)
	s.workloads = make(map[*Shape]*Workload, len(s.ByShape))
	for shape, siblings := range s.ByShape {
		workload := finder.add(siblings)
		if shape.ReleasedBy == (Owner{}) {
			s.workloads[shape] = workload
		}
		namespace := s.namespace(siblings[0].Namespace)
		namespace.Pods = append(namespace.Pods, siblings...)
		for _, pod := range siblings {
			s.place(pod)
		}
	}
	s.Workloads = finder.finish()
	for _, workload := range s.Workloads {
		s.namespace(workload.Ref.Namespace)
	}
}

func (s *Snapshot) place(pod *Pod) {
	if host := s.hosts[pod.Node]; host != nil {
		host.Pods = append(host.Pods, pod)
		host.Requested = host.Requested.Plus(pod.Requests)
	} else if host := s.hosts[pod.Nominated]; host != nil {
		host.Nominees = append(host.Nominees, pod)
	}
}

// namespace returns the one of that name, and adds it if no record of it was read.
func (s *Snapshot) namespace(name string) *Namespace {
	namespace := s.Namespaces[name]
	if namespace == nil {
		namespace = &Namespace{Name: name, Labels: labels.Set{corev1.LabelMetadataName: name}}
		s.Namespaces[name] = namespace
	}
	return namespace
}

func sorted[R any](items map[Key]*R) iter.Seq2[Key, *R] {
	return func(yield func(Key, *R) bool) {
		for _, key := range slices.SortedFunc(maps.Keys(items), Key.Compare) {
			if !yield(key, items[key]) {
				return
			}
		}
	}
}
