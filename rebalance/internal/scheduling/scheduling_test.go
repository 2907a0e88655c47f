package scheduling

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
)

// The scheduler's filters are compared with the real scheduler in e2e/differential.
// These tests cover what that cannot see.

var quantities = clustertest.Quantities

func replacementOf(c *clustertest.Cluster, w *clustertest.Workload) *Replacement {
	return replacementAt(version.Info{}, c, w)
}

// replacementAt is replacementOf on a server of that version, which is not known if it is empty.
func replacementAt(server version.Info, c *clustertest.Cluster, w *clustertest.Workload) *Replacement {
	store := c.Store()
	store.SetServerVersion(&server)
	s := store.Snapshot()
	workload := s.Workload(w.Ref)
	return New(s).Replacement(workload, workload.Replicas[0])
}

func rejections(r *Replacement, moment Moment) []reason.Code {
	var rules []reason.Code
	check := r.At(moment)
	for _, host := range r.cluster.Hosts {
		rules = append(rules, check.Node(host).Rule)
	}
	return rules
}

func TestTheVictimCountsDifferentlyAtEachMoment(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	full := c.Deployment("full", "n1 n1", clustertest.Requests("cpu=1500m"))
	spread := c.Deployment("spread", "n2 n3", clustertest.Spreads(corev1.LabelHostname, 1, corev1.DoNotSchedule))
	byHash := c.Deployment("by-hash", "n2 n3", clustertest.Spreads(corev1.LabelHostname, 1, corev1.DoNotSchedule), func(t *corev1.PodTemplateSpec) {
		t.Spec.TopologySpreadConstraints[0].MatchLabelKeys = []string{"pod-template-hash"}
	})
	const room, skew = reason.Resources, reason.TopologySpread
	for _, test := range []struct {
		workload *clustertest.Workload
		moment   Moment
		want     []reason.Code
	}{
		{full, Terminating, []reason.Code{room, "", ""}},
		{full, Gone, []reason.Code{"", "", ""}},
		{full, Released, []reason.Code{room, "", ""}},
		{spread, Terminating, []reason.Code{"", "", skew}},
		{spread, Released, []reason.Code{"", skew, skew}},
		{byHash, Released, []reason.Code{"", "", skew}},
	} {
		if diff := cmp.Diff(test.want, rejections(replacementOf(c, test.workload), test.moment)); diff != "" {
			t.Errorf("%s at moment %d (-want +got):\n%s", test.workload.Ref.Name, test.moment, diff)
		}
	}
}

func TestTheReplacementIsAsLargeAsVictimAndTemplate(t *testing.T) {
	c := clustertest.New("n1")
	w := c.Deployment("web", "n1", clustertest.Requests("cpu=1 memory=1Gi"))
	spec := &w.Pods[0].Spec
	spec.Containers[0].Resources.Requests = quantities("cpu=200m memory=2Gi")
	spec.Containers = append(spec.Containers, corev1.Container{Name: "injected", Resources: corev1.ResourceRequirements{Requests: quantities("cpu=50m")}})
	c.Add(&corev1.LimitRange{ObjectMeta: clustertest.Meta("defaults"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: quantities("cpu=3 memory=1Gi")},
	}}})
	if diff := cmp.Diff(cluster.Resources{MilliCPU: 1050, Memory: 3 << 30}, replacementOf(c, w).requests); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
}

func TestAPodThatAnAutoscalerRaisedPastTheDefaultLimitIsAdmitted(t *testing.T) {
	c := clustertest.New("n1")
	w := c.Deployment("web", "n1")
	w.Pods[0].Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: quantities("cpu=800m"), Limits: quantities("cpu=4")}
	c.Add(&corev1.LimitRange{ObjectMeta: clustertest.Meta("defaults"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, Default: quantities("cpu=500m")},
	}}})
	if why := replacementOf(c, w).Refusal(Gone); why.Blocks() {
		t.Error(why.Message)
	}
}

func withClaim(c *clustertest.Cluster, mode corev1.PersistentVolumeAccessMode) clustertest.Edit {
	modes := []corev1.PersistentVolumeAccessMode{mode}
	c.Add(
		&corev1.PersistentVolumeClaim{ObjectMeta: clustertest.Meta("data"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv", AccessModes: modes}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}, Spec: corev1.PersistentVolumeSpec{
			AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks"}},
		}},
	)
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}
}

func TestASharedClaimTiesReplicasToTheirNode(t *testing.T) {
	for mode, want := range map[corev1.PersistentVolumeAccessMode][]reason.Code{
		corev1.ReadWriteOnce: {"", reason.VolumeInUse},
		corev1.ReadWriteMany: {"", ""},
	} {
		c := clustertest.New("n1 n2")
		if diff := cmp.Diff(want, rejections(replacementOf(c, c.Deployment("web", "n1 n1", withClaim(c, mode))), Gone)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", mode, diff)
		}
	}
}

func TestAPodCannotStartOnANodeWithoutItsDriver(t *testing.T) {
	c := clustertest.New("n1 n2")
	w := c.StatefulSet("db", "n1", withClaim(c, corev1.ReadWriteOnce))
	c.Add(
		&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "disks"}}}},
		&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "n2"}},
	)
	r := replacementOf(c, w)
	if got := r.StartFailure(r.cluster.Host("n2")).Rule; got != reason.VolumeDriver {
		t.Errorf("got %q", got)
	}
}

func TestRefusal(t *testing.T) {
	quota := func(hard, used string, scopes ...corev1.ResourceQuotaScope) cluster.Object {
		return &corev1.ResourceQuota{
			ObjectMeta: clustertest.Meta("team"),
			Spec:       corev1.ResourceQuotaSpec{Hard: quantities(hard), Scopes: scopes},
			Status:     corev1.ResourceQuotaStatus{Used: quantities(used)},
		}
	}
	limits := func(item corev1.LimitRangeItem) cluster.Object {
		return &corev1.LimitRange{ObjectMeta: clustertest.Meta("limits"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}
	}
	security := func(level string) cluster.Object {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, Labels: map[string]string{"pod-security.kubernetes.io/enforce": level}}}
	}
	webhook := func(service string, policy admissionv1.FailurePolicyType) cluster.Object {
		return &admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{{
			Name: "injector", FailurePolicy: &policy,
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: metav1.NamespaceSystem, Name: service}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"*"}, Resources: []string{"pods"}},
			}},
		}}}
	}
	for name, test := range map[string]struct {
		object cluster.Object
		moment Moment
		// want is part of the message, or "" for no refusal.
		want string
	}{
		"a full quota gets the victim's share back": {quota("pods=2 cpu=200m", "pods=2 cpu=200m"), Gone, ""},
		"but not in a surge":                        {quota("pods=2", "pods=2"), Released, "pods to 3"},
		"a lowered quota":                           {quota("requests.cpu=150m", "requests.cpu=200m"), Gone, "allows 150m"},
		"a quota of another scope":                  {quota("pods=0", "pods=0", corev1.ResourceQuotaScopeBestEffort), Gone, ""},
		"a quota on what pods do not use":           {quota("secrets=0", "secrets=9"), Gone, ""},
		"a quota that demands a limit":              {quota("limits.memory=9Gi", "limits.memory=0"), Gone, "state limits.memory"},
		"a minimum":                                 {limits(corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Min: quantities("cpu=1")}), Gone, "at least 1 of cpu"},
		"a pod's maximum":                           {limits(corev1.LimitRangeItem{Type: corev1.LimitTypePod, Max: quantities("cpu=1")}), Gone, "at most 1 of cpu"},
		"a default limit under the request":         {limits(corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Default: quantities("cpu=50m")}), Gone, "limit of 50m"},
		"a default that fits":                       {limits(corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Default: quantities("cpu=1"), Max: quantities("cpu=1")}), Gone, ""},
		"baseline Pod Security":                     {security("baseline"), Gone, ""},
		"restricted Pod Security":                   {security("restricted"), Gone, "runAsNonRoot"},
		"its ServiceAccount is gone":                {&corev1.ServiceAccount{ObjectMeta: clustertest.Meta("other")}, Gone, "ServiceAccount web"},
		"its PriorityClass is gone":                 {&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "other"}}, Gone, "PriorityClass high"},
		"a webhook with no pod":                     {webhook("dead", admissionv1.Fail), Gone, "webhook injector"},
		"a webhook that fails open":                 {webhook("dead", admissionv1.Ignore), Gone, ""},
		"a webhook that its sibling serves":         {webhook("web", admissionv1.Fail), Gone, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1")
			w := c.Deployment("web", "n1 n1", func(t *corev1.PodTemplateSpec) { t.Spec.ServiceAccountName, t.Spec.PriorityClassName = "web", "high" })
			for _, service := range []string{"web", "dead"} {
				c.Add(&corev1.Service{ObjectMeta: clustertest.Meta(service), Spec: corev1.ServiceSpec{Selector: clustertest.Selector(service).MatchLabels}})
			}
			c.Add(test.object)
			if got := replacementOf(c, w).Refusal(test.moment); got.Blocks() != (test.want != "") || !strings.Contains(got.Message, test.want) {
				t.Errorf("got %q, want %q", got.Message, test.want)
			}
		})
	}
}

func TestOtherRevisionOfABareReplicaSet(t *testing.T) {
	for name, test := range map[string]struct {
		template, pod func(*corev1.PodSpec)
		want          reason.Code
	}{
		"a new image":    {template: func(s *corev1.PodSpec) { s.Containers[0].Image = "web:2" }, want: reason.OtherRevision},
		"a new variable": {template: func(s *corev1.PodSpec) { s.Containers[0].Env = []corev1.EnvVar{{Name: "MODE"}} }, want: reason.OtherRevision},
		"a new selector": {template: func(s *corev1.PodSpec) { s.NodeSelector = map[string]string{"pool": "b"} }, want: reason.OtherRevision},
		"injections": {pod: func(s *corev1.PodSpec) {
			s.Containers[0].Env = []corev1.EnvVar{{Name: "PROXY"}}
			s.Containers = append([]corev1.Container{{Name: "proxy"}}, s.Containers...)
			s.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeNotReady}}
		}},
	} {
		c := clustertest.New("n1")
		w := c.ReplicaSet("web", "n1")
		w.ReplicaSet.Generation = 2
		if test.template != nil {
			test.template(&w.ReplicaSet.Spec.Template.Spec)
		} else {
			test.pod(&w.Pods[0].Spec)
		}
		if got := replacementOf(c, w).OtherRevision(); got.Code != test.want {
			t.Errorf("%s: got %+v, want %q", name, got, test.want)
		}
	}
}

func TestAnOperatorsPodIsJudgedWithoutATemplate(t *testing.T) {
	c := clustertest.New("n1:a n2:a n3:b")
	w := c.Bystander("kafka", "n1", clustertest.Requests("cpu=3"), func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
	})
	w.Pods[0].OwnerReferences = []metav1.OwnerReference{{APIVersion: "core.strimzi.io/v1", Kind: "StrimziPodSet", Name: "kafka", Controller: new(true)}}
	w.Ref.Kind = "StrimziPodSet.core.strimzi.io"
	if diff := cmp.Diff([]reason.Code{reason.Resources, "", reason.NodeAffinity}, rejections(replacementOf(c, w), Terminating)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
