package cluster

import (
	"maps"
	"reflect"
)

// table is a store's records of one kind, whatever their type.
type table interface {
	// put and delete report whether anything that matters has changed.
	put(Object) bool
	delete(Key) bool
	has(Key) bool
	clear(namespace string)
	clone() table
	// These two take the same kind's table of an earlier store, or nil.
	touchedSince(earlier table) (namespaces []string)
	differsFrom(earlier table) bool
}

type typedTable[R any] struct {
	Records[R]
	// unshared has the namespaces whose buckets no other table has. Any other is copied before it is written to.
	unshared map[string]bool
	// shrink returns nil for an object that does not matter.
	shrink func(Object) *R
}

func newTable[R any, P Object](shrink func(P) *R) table {
	return &typedTable[R]{
		Records: Records[R]{buckets: map[string]*bucket[R]{}},
		shrink:  func(o Object) *R { return shrink(o.(P)) },
	}
}

func (t *typedTable[R]) put(object Object) bool {
	key := KeyOf(object)
	old, record := t.Get(key), t.shrink(object)
	switch {
	case reflect.DeepEqual(old, record):
		return false
	case record == nil:
		t.delete(key)
	default:
		t.writable(key.Namespace)[key.Name] = record
	}
	// A renewal is recorded, but is no reason to plan again.
	if lease, isLease := any(record).(*Lease); isLease {
		return !lease.renews(any(old).(*Lease))
	}
	return true
}

func (t *typedTable[R]) delete(key Key) bool {
	if t.Get(key) == nil {
		return false
	}
	byName := t.writable(key.Namespace)
	delete(byName, key.Name)
	if len(byName) == 0 {
		t.clear(key.Namespace)
	}
	return true
}

func (t *typedTable[R]) has(key Key) bool { return t.Get(key) != nil }

func (t *typedTable[R]) clear(namespace string) {
	delete(t.buckets, namespace)
	delete(t.unshared, namespace)
}

func (t *typedTable[R]) writable(namespace string) map[string]*R {
	if t.unshared[namespace] {
		return t.in(namespace)
	}
	byName := maps.Clone(t.in(namespace))
	if byName == nil {
		byName = map[string]*R{}
	}
	if t.unshared == nil {
		t.unshared = map[string]bool{}
	}
	t.buckets[namespace] = &bucket[R]{byName}
	t.unshared[namespace] = true
	return byName
}

func (t *typedTable[R]) clone() table {
	// A snapshot's table has none, and must not be written to: several goroutines may clone it at once.
	if t.unshared != nil {
		t.unshared = nil
	}
	return &typedTable[R]{Records: Records[R]{buckets: maps.Clone(t.buckets)}, shrink: t.shrink}
}

func (t *typedTable[R]) touchedSince(earlier table) []string {
	return t.touchedNamespaces(recordsIn[R](earlier))
}

func (t *typedTable[R]) differsFrom(earlier table) bool {
	return len(t.changedSince(recordsIn[R](earlier))) > 0
}

func recordsIn[R any](t table) Records[R] {
	if t == nil {
		return Records[R]{}
	}
	return t.(*typedTable[R]).Records
}

func recordsOf[R any](s *Store, kind *Kind) Records[R] { return recordsIn[R](s.tables[kind]) }
