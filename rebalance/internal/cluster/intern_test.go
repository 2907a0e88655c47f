package cluster

import (
	"runtime"
	"strconv"
	"testing"
)

func TestOnlyValuesThatAreInUseAreKept(t *testing.T) {
	var in interner[string]
	get := func(key string) *string { return in.get([]byte(key), func(key string) *string { return &key }) }
	used := get("used")
	const rounds, each = 20, 100
	for i := range rounds * each {
		get(strconv.Itoa(i))
		if i%each == 0 {
			runtime.GC()
		}
	}
	if get("used") != used {
		t.Error("a value that is in use was made again")
	}
	if len(in.values) > 3*each {
		t.Errorf("%d keys are kept", len(in.values))
	}
}
