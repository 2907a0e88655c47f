package cluster

import (
	"iter"
	"maps"
	"reflect"
	"slices"
)

// Records are those of one kind. They are kept by namespace, so that two stores can share
// the namespaces in which they agree. The zero value is a kind that was not read.
type Records[R any] struct {
	buckets map[string]*bucket[R]
}

// bucket is the records of one namespace, or those of a cluster-scoped kind. Once shared, it never changes.
type bucket[R any] struct {
	byName map[string]*R
}

// Get returns a record, or nil.
func (r Records[R]) Get(key Key) *R { return r.in(key.Namespace)[key.Name] }

// Len counts the records.
func (r Records[R]) Len() int {
	count := 0
	for _, b := range r.buckets {
		count += len(b.byName)
	}
	return count
}

// All yields every record, in no order.
func (r Records[R]) All() iter.Seq2[Key, *R] {
	return func(yield func(Key, *R) bool) {
		for namespace, b := range r.buckets {
			for name, record := range b.byName {
				if !yield(Key{namespace, name}, record) {
					return
				}
			}
		}
	}
}

// In yields the records of one namespace with their names, in no order.
func (r Records[R]) In(namespace string) iter.Seq2[string, *R] { return maps.All(r.in(namespace)) }

func (r Records[R]) in(namespace string) map[string]*R {
	if b := r.buckets[namespace]; b != nil {
		return b.byName
	}
	return nil
}

// sortedIn returns the records of one namespace by name.
func (r Records[R]) sortedIn(namespace string) []*R {
	byName := r.in(namespace)
	var records []*R
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		records = append(records, byName[name])
	}
	return records
}

// touchedNamespaces returns those that were written to between two stores, of which one was cloned from the other.
func (r Records[R]) touchedNamespaces(earlier Records[R]) []string {
	var touched []string
	for namespace, b := range r.buckets {
		if earlier.buckets[namespace] != b {
			touched = append(touched, namespace)
		}
	}
	for namespace := range earlier.buckets {
		if r.buckets[namespace] == nil {
			touched = append(touched, namespace)
		}
	}
	return touched
}

// replacement is one object's record in an earlier store and in a later one. Either is nil where it has none.
type replacement[R any] struct {
	key           Key
	before, after *R
}

func (r replacement[R]) cameOrWent() bool { return r.before == nil || r.after == nil }

// replacedIn returns the objects of a namespace whose record is not the very same one in an earlier store.
func (r Records[R]) replacedIn(namespace string, earlier Records[R]) []replacement[R] {
	if r.buckets[namespace] == earlier.buckets[namespace] {
		return nil
	}
	before, after := earlier.in(namespace), r.in(namespace)
	replaced := make([]replacement[R], 0, max(0, len(after)-len(before)))
	for name, record := range after {
		if before[name] != record {
			replaced = append(replaced, replacement[R]{Key{namespace, name}, before[name], record})
		}
	}
	for name, record := range before {
		if after[name] == nil {
			replaced = append(replaced, replacement[R]{Key{namespace, name}, record, nil})
		}
	}
	return replaced
}

// changedSince is replacedIn for all namespaces, without the objects that were only read again.
func (r Records[R]) changedSince(earlier Records[R]) []replacement[R] {
	var changed []replacement[R]
	for _, namespace := range r.touchedNamespaces(earlier) {
		changed = append(changed, r.replacedIn(namespace, earlier)...)
	}
	return slices.DeleteFunc(changed, func(each replacement[R]) bool { return reflect.DeepEqual(each.before, each.after) })
}
