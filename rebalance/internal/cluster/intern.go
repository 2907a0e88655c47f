package cluster

import (
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/labels"
)

// interner lets equal values share one copy for as long as any record uses it.
type interner[T any] struct {
	mu     sync.Mutex
	values map[string]weak.Pointer[T]
}

func (in *interner[T]) get(key []byte, build func(key string) *T) *T {
	in.mu.Lock()
	defer in.mu.Unlock()
	if value := in.values[string(key)].Value(); value != nil {
		return value
	}
	if in.values == nil {
		in.values = map[string]weak.Pointer[T]{}
	}
	kept := string(key)
	// The runtime keeps weak pointers in a list for each page, which must not get long.
	value := &(&struct {
		value T
		_     [56]byte
	}{value: *build(kept)}).value
	in.values[kept] = weak.Make(value)
	runtime.AddCleanup(value, in.forget, kept)
	return value
}

func (in *interner[T]) forget(key string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.values[key].Value() == nil {
		delete(in.values, key)
	}
}

// Labels is a set of labels that is shared by all objects that have it.
type Labels struct{ labels.Set }

var labelSets interner[Labels]

func internLabels(set map[string]string) *Labels {
	names := slices.AppendSeq(make([]string, 0, 16), maps.Keys(set))
	slices.Sort(names)
	key := make([]byte, 0, 512)
	for _, name := range names {
		key = append(append(append(append(key, name...), 0), set[name]...), 0)
	}
	return labelSets.get(key, func(string) *Labels { return &Labels{set} })
}
