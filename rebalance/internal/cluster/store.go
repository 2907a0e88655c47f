package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
)

// Key names an object within its kind. Namespace is empty for a cluster-scoped one.
type Key struct{ Namespace, Name string }

// String returns namespace/name.
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// Compare orders keys by namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// KeyOf returns an object's key.
func KeyOf(object Object) Key { return Key{object.GetNamespace(), object.GetName()} }

// Store collects records. Its zero value is empty. It is not safe for concurrent use.
type Store struct {
	// KeepJobs, set before the first Put, keeps the whole shape of Jobs' pods. Only a forecast needs it.
	KeepJobs bool

	tables  map[*Kind]table
	version *version.Version
	// unreadable says why each of CustomKinds that may exist could not be read.
	unreadable map[*Kind]string
}

// SetServerVersion records the version whose rules the API server applies. One
// that cannot be read counts as not known.
func (s *Store) SetServerVersion(info *apiversion.Info) {
	text := info.GitVersion
	if info.EmulationMinor != "" {
		text = info.EmulationMajor + "." + info.EmulationMinor
	}
	s.version, _ = version.ParseMajorMinor(text)
}

var kindByType = func() map[reflect.Type]*Kind {
	kinds := map[reflect.Type]*Kind{reflect.TypeFor[*splitPod](): Pods}
	for _, kind := range AllKinds {
		kinds[reflect.TypeOf(kind.New())] = kind
	}
	return kinds
}()

// Put records an object of one of AllKinds, and reports whether that changed anything
// that respread looks at. It takes the object apart: do not use it afterwards.
func (s *Store) Put(object Object) bool {
	return s.table(kindByType[reflect.TypeOf(object)]).put(object)
}

// Delete forgets an object, and reports whether it had a record.
func (s *Store) Delete(kind *Kind, key Key) bool { return s.table(kind).delete(key) }

// Clear forgets every object of a kind in one namespace, or with "" those of a cluster-scoped kind.
func (s *Store) Clear(kind *Kind, namespace string) { s.table(kind).clear(namespace) }

// ClearPods forgets the pods that a selector matches in one namespace.
func (s *Store) ClearPods(namespace string, selector labels.Selector) {
	for _, pod := range recordsOf[Pod](s, Pods).In(namespace) {
		if selector.Matches(pod.Labels.Set) {
			s.Delete(Pods, pod.Key)
		}
	}
}

// MarkRead makes a kind count as present, even with no objects.
func (s *Store) MarkRead(kind *Kind) { s.table(kind) }

// Pod returns the record of a pod, or nil.
func (s *Store) Pod(key Key) *Pod { return recordsOf[Pod](s, Pods).Get(key) }

// Node returns the record of a node, or nil.
func (s *Store) Node(name string) *Node { return recordsOf[Node](s, Nodes).Get(Key{Name: name}) }

// Lease returns the record of a Lease that has a holder, or nil.
func (s *Store) Lease(key Key) *Lease { return recordsOf[Lease](s, Leases).Get(key) }

// Has reports whether a kind was read.
func (s *Store) Has(kind *Kind) bool { return s.tables[kind] != nil }

// Adopt replaces all records of a kind with those of another store, which must not be used again.
func (s *Store) Adopt(kind *Kind, from *Store) {
	s.table(kind)
	s.tables[kind] = from.table(kind)
	delete(s.unreadable, kind)
}

// Drop makes a kind absent. why is "" if the cluster lacks it, and else says why it cannot be read.
// It reports whether that changed anything.
func (s *Store) Drop(kind *Kind, why string) bool {
	changed := s.Has(kind) || s.unreadable[kind] != why
	delete(s.tables, kind)
	if s.unreadable == nil {
		s.unreadable = map[*Kind]string{}
	}
	s.unreadable[kind] = why
	return changed
}

// Clone returns a store that changes independently. It copies no namespace until one of the two writes to it.
func (s *Store) Clone() *Store {
	clone := &Store{
		KeepJobs:   s.KeepJobs,
		tables:     make(map[*Kind]table, len(s.tables)),
		version:    s.version,
		unreadable: maps.Clone(s.unreadable),
	}
	for kind, table := range s.tables {
		clone.tables[kind] = table.clone()
	}
	return clone
}

// hasKindsOf reports whether two stores lack the same kinds for the same reasons, and are of one version of Kubernetes.
func (s *Store) hasKindsOf(other *Store) bool {
	differs := func(kind *Kind) bool {
		return s.Has(kind) != other.Has(kind) || s.unreadable[kind] != other.unreadable[kind]
	}
	return !slices.ContainsFunc(AllKinds, differs) && reflect.DeepEqual(s.version, other.version)
}

func (s *Store) wasTouchedSince(earlier *Store) bool {
	for kind, table := range s.tables {
		if len(table.touchedSince(earlier.tables[kind])) > 0 {
			return true
		}
	}
	return false
}

// differsIn compares the records of one kind with those of an earlier store that has the same kinds.
func (s *Store) differsIn(kind *Kind, earlier *Store) bool {
	return s.Has(kind) && s.tables[kind].differsFrom(earlier.tables[kind])
}

func (s *Store) table(kind *Kind) table {
	if s.tables == nil {
		s.tables = map[*Kind]table{}
	}
	if s.tables[kind] == nil {
		s.tables[kind] = kind.newTable()
		if kind == Pods && s.KeepJobs {
			s.tables[kind] = newPodTable(true)
		}
	}
	return s.tables[kind]
}
