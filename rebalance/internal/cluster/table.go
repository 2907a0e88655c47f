package cluster

import (
	"maps"
	"reflect"
)

// table is the records of one kind, whatever their type.
type table interface {
	// put and delete report whether anything that matters has changed.
	put(Object) bool
	delete(Key) bool
	clear(func(Key) bool)
	clone() table
}

type records[R any] struct {
	items map[Key]*R
	// shrink returns nil for an object that does not matter.
	shrink func(Object) *R
}

func newRecords[R any, P Object](shrink func(P) *R) table {
	return &records[R]{items: map[Key]*R{}, shrink: func(o Object) *R { return shrink(o.(P)) }}
}

func (r *records[R]) put(object Object) bool {
	key := KeyOf(object)
	old, record := r.items[key], r.shrink(object)
	switch {
	case reflect.DeepEqual(old, record):
		return false
	case record == nil:
		delete(r.items, key)
	default:
		r.items[key] = record
	}
	// A renewal is recorded, but is no reason to plan again.
	if lease, isLease := any(record).(*Lease); isLease {
		return !lease.renews(any(old).(*Lease))
	}
	return true
}

func (r *records[R]) delete(key Key) bool {
	_, found := r.items[key]
	delete(r.items, key)
	return found
}

func (r *records[R]) clear(match func(Key) bool) {
	maps.DeleteFunc(r.items, func(key Key, _ *R) bool { return match(key) })
}

func (r *records[R]) clone() table {
	return &records[R]{items: maps.Clone(r.items), shrink: r.shrink}
}

// itemsOf returns the records of a kind, or nil if the kind is absent.
func itemsOf[R any](s *Store, kind *Kind) map[Key]*R {
	if table := s.tables[kind]; table != nil {
		return table.(*records[R]).items
	}
	return nil
}
