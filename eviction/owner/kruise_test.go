package owner

import (
	"fmt"
	"testing"
)

func TestAKruiseStatefulSetWhoseCurrentRevisionIsBehind(t *testing.T) {
	for _, test := range []struct {
		strategy string
		updated  int
		busy     bool
	}{
		{strategy: "OnDelete", updated: 2},
		{strategy: "OnDelete", updated: 1, busy: true},
		{strategy: "RollingUpdate", updated: 2, busy: true},
	} {
		set := kruiseStatefulSet.New()
		err := set.Unmarshal(fmt.Appendf(nil, `{
			"spec": {"replicas": 2, "updateStrategy": {"type": %q}},
			"status": {"currentRevision": "a", "updateRevision": "b", "updatedReplicas": %d, "readyReplicas": 2}
		}`, test.strategy, test.updated))
		if err != nil {
			t.Fatal(err)
		}
		if got := kruiseStatefulSet.Read(set).Busy; (got != "") != test.busy {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
