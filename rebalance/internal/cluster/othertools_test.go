package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
)

func TestANodesZone(t *testing.T) {
	for _, test := range []struct{ current, older, want string }{
		{current: "a", want: "a"},
		{older: "b", want: "b"},
		{current: "a", older: "b", want: "a"},
		{},
	} {
		c := clustertest.New("")
		node := c.Node("n1", test.current)
		if test.older != "" {
			node.Labels[corev1.LabelFailureDomainBetaZone] = test.older
		}
		if got := c.Snapshot().Host("n1").Zone(); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestAPodWithEvictionRespondersOptsOut(t *testing.T) {
	c := clustertest.New("n1")
	w := c.Deployment("web", "n1 n1")
	w.Pods[0].Spec.EvictionResponders = []corev1.EvictionResponder{{Name: "example.com/migrate"}}
	pods := c.Snapshot().Workload(w.Ref).Replicas
	if with, without := pods[0].Marks.OptOut, pods[1].Marks.OptOut; with != "spec.evictionResponders" || without != "" {
		t.Errorf("got the opt-out %q with a responder and %q without", with, without)
	}
}

func TestACloneSetThatReusesClaims(t *testing.T) {
	controller := []metav1.OwnerReference{{APIVersion: "apps.kruise.io/v1beta1", Kind: "CloneSet", Name: "web", UID: "set", Controller: new(true)}}
	for name, test := range map[string]struct {
		reuses, leftover string
		keepsNames       bool
		spare            string
	}{
		"every claim is in use":     {reuses: "true", keepsNames: true},
		"a claim is left over":      {reuses: "true", leftover: "old", keepsNames: true, spare: "old"},
		"it makes new claims alone": {reuses: "false", leftover: "old"},
	} {
		set := owner.Named("CloneSet.apps.kruise.io").New()
		err := set.Unmarshal([]byte(`{"apiVersion": "apps.kruise.io/v1beta1",
			"metadata": {"namespace": "kube-system", "name": "web", "uid": "set"},
			"spec": {"volumeClaimTemplates": [{}], "scaleStrategy": {"enablePVCReuse": ` + test.reuses + `}}}`))
		if err != nil {
			t.Fatal(err)
		}
		c := clustertest.New("n1")
		pod := c.Bystander("web", "n1").Pods[0]
		pod.OwnerReferences = controller
		c.Claim(pod, "used")
		if test.leftover != "" {
			c.Claim(&corev1.Pod{}, test.leftover)
		}
		for _, object := range c.Objects {
			if claim, isClaim := object.(*corev1.PersistentVolumeClaim); isClaim {
				claim.OwnerReferences = controller
			}
		}
		c.Claim(&corev1.Pod{}, "another-workloads")
		c.Add(set)

		snapshot := c.Snapshot()
		w := snapshot.WorkloadOf(snapshot.Pods.Get(cluster.KeyOf(pod)))
		if spare := snapshot.SpareClaim(w); w.KeepsNames() != test.keepsNames || spare != test.spare {
			t.Errorf("%s: it keeps names: %t, and its spare claim is %q", name, w.KeepsNames(), spare)
		}
	}
}
