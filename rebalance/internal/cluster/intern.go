package cluster

import (
	"maps"
	"slices"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// interner lets equal values share one copy for as long as any record uses it.
type interner[T any] struct {
	mu     sync.Mutex
	values map[string]weak.Pointer[T]
	// sweepAt is the number of keys at which those of values that are no longer used are dropped.
	sweepAt int
}

// padded makes a small value larger, so that fewer fit in a page of memory. The
// runtime keeps the weak pointers of each page in one list, which is slow when it is long.
type padded[T any] struct {
	value T
	_     [56]byte
}

// get returns the value of a key, and builds it if none is in use.
func (in *interner[T]) get(key []byte, build func(key string) *T) *T {
	in.mu.Lock()
	defer in.mu.Unlock()
	if value := in.values[string(key)].Value(); value != nil {
		return value
	}
	if in.values == nil {
		in.values = map[string]weak.Pointer[T]{}
	}
	if len(in.values) >= in.sweepAt {
		maps.DeleteFunc(in.values, func(_ string, value weak.Pointer[T]) bool { return value.Value() == nil })
		in.sweepAt = len(in.values) + len(in.values)/8
	}
	kept := string(key)
	value := &(&padded[T]{value: *build(kept)}).value
	in.values[kept] = weak.Make(value)
	return value
}

// Labels is a set of labels that is shared by all objects that have it.
type Labels struct{ labels.Set }

var labelSets interner[Labels]

func internLabels(set map[string]string) *Labels {
	names := slices.AppendSeq(make([]string, 0, 16), maps.Keys(set))
	slices.Sort(names)
	key := make([]byte, 0, 512)
	for _, name := range names {
		key = append(key, name...)
		key = append(key, 0)
		key = append(key, set[name]...)
		key = append(key, 0)
	}
	return labelSets.get(key, func(key string) *Labels {
		// The names and values are cut from the key, which is kept in any case.
		shared := make(labels.Set, len(set))
		for _, name := range names {
			valueStart := len(name) + 1
			valueEnd := valueStart + len(set[name])
			shared[key[:len(name)]] = key[valueStart:valueEnd]
			key = key[valueEnd+1:]
		}
		return &Labels{shared}
	})
}

// noMarks is what most objects have.
var noMarks mark.Marks

func shareMarks(marks mark.Marks) *mark.Marks {
	if marks == noMarks {
		return &noMarks
	}
	return new(marks)
}
