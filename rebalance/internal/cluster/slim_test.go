package cluster

import (
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	securityapi "k8s.io/pod-security-admission/api"
	securitypolicy "k8s.io/pod-security-admission/policy"
)

// eachField sets one field at a time, at any depth, and calls visit with its path.
func eachField(v reflect.Value, path string, visit func(path string)) {
	defer v.SetZero()
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		eachField(v.Elem(), path, visit)
		return
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		eachField(v.Index(0), path, visit)
		return
	case reflect.Struct:
		if quantity, ok := v.Addr().Interface().(*resource.Quantity); ok {
			quantity.Set(1)
			break
		}
		for field, value := range v.Fields() {
			if field.IsExported() {
				eachField(value, path+"."+field.Name, visit)
			}
		}
		return
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("x").Convert(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
	visit(path)
}

// admitted returns what is left of a Deployment's pod after the masks and slim.
func admitted(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	pod.OwnerReferences, pod.Labels = owned(ReplicaSets), map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "abc"}
	decoded, err := new(Decoder).Decode(Pods, marshal(t, pod))
	if err != nil {
		t.Fatal(err)
	}
	return recordOf(decoded).Admitted.Decode()
}

// verdicts returns what every version of every Pod Security check says of a pod, and the features that it needs.
func verdicts(t *testing.T, pod *corev1.Pod) []string {
	t.Helper()
	framework := nodedeclaredfeatures.DefaultFramework
	needed, err := framework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &pod.Spec}, version.MajorMinor(1, 0))
	if err != nil {
		t.Fatal(err)
	}
	said, err := framework.Unmap(needed)
	if err != nil {
		t.Fatal(err)
	}
	for _, check := range securitypolicy.DefaultChecks() {
		for _, versioned := range check.Versions {
			if result := versioned.CheckPod(&pod.ObjectMeta, &pod.Spec); !result.Allowed {
				said = append(said, securityapi.LevelVersion{Level: check.Level, Version: versioned.MinimumVersion}.String()+" "+result.ForbiddenDetail)
			}
		}
	}
	return said
}

// This fails for a field that a library starts to read, and for one that is dropped without being listed here.
func TestOnlyFieldsThatNoRuleReadsAreDropped(t *testing.T) {
	const container = `^\.(Init)?Containers\.`
	var unread []*regexp.Regexp
	for _, pattern := range []string{
		`^\.(NodeName|Hostname)$`,
		`^\.Volumes\.VolumeSource\.(Projected|PersistentVolumeClaim|ConfigMap|Secret|DownwardAPI)\.`,
		container + `(Env|EnvFrom|ResizePolicy)\.`,
		container + `(TerminationMessagePath|TerminationMessagePolicy|ImagePullPolicy)$`,
		container + `VolumeMounts\.(Name|ReadOnly|MountPath|SubPath|SubPathExpr|MountPropagation)$`,
		container + `\w+Probe\.(\w+Seconds|\w+Threshold)$`,
		container + `(\w+Probe\.ProbeHandler|Lifecycle\.\w+)\.(Exec|GRPC|Sleep|TCPSocket\.Port|HTTPGet\.(Path|Port|Scheme|HTTPHeaders|Protocol))\b`,
		container + `Lifecycle\.StopSignal$`,
	} {
		unread = append(unread, regexp.MustCompile(pattern))
	}
	var spec corev1.PodSpec
	dropped := 0
	eachField(reflect.ValueOf(&spec).Elem(), "", func(path string) {
		// A replacement starts with none.
		if len(spec.EphemeralContainers) > 0 {
			return
		}
		// What protobuf cannot carry is no fault of the masks.
		whole := Encoded(encode(&corev1.PodTemplateSpec{Spec: spec})).Decode()
		kept := admitted(t, whole)
		if equality.Semantic.DeepEqual(whole.Spec, kept.Spec) {
			return
		}
		dropped++
		if !slices.ContainsFunc(unread, func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) }) {
			t.Errorf("spec%s is dropped: keep it, or list it here if no rule needs it", path)
		}
		if diff := cmp.Diff(verdicts(t, whole), verdicts(t, kept)); diff != "" {
			t.Errorf("spec%s is dropped, and a rule reads it (-whole +kept):\n%s", path, diff)
		}
	})
	if dropped == 0 {
		t.Error("no field was seen to be dropped")
	}
}

func TestAnnotationsThatPodSecurityReadsAreKept(t *testing.T) {
	for _, key := range []string{
		corev1.SeccompPodAnnotationKey, corev1.SeccompContainerAnnotationKeyPrefix + "main", corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix + "main",
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
		plain := verdicts(t, pod)
		pod.ObjectMeta = metav1.ObjectMeta{Annotations: map[string]string{key: "unconfined"}}
		if want, got := verdicts(t, pod), verdicts(t, admitted(t, pod)); slices.Equal(want, plain) || !slices.Equal(want, got) {
			t.Errorf("%s: got %q, want %q, and other than without it", key, got, want)
		}
	}
}

func TestWhosePodsKeepTheirWholeShape(t *testing.T) {
	for _, test := range []struct {
		kind           string
		keepJobs, want bool
	}{{"StrimziPodSet", false, true}, {"Job", false, false}, {"Job", true, true}, {"DaemonSet", true, false}, {"Node", true, false}} {
		pod := productionPod(0)
		pod.OwnerReferences[0].Kind, pod.Spec.NodeSelector = test.kind, map[string]string{"pool": "a"}
		key, store := KeyOf(pod), Store{KeepJobs: test.keepJobs}
		store.Put(pod)
		if got := len(store.Snapshot().Pods.Get(key).Admitted.Decode().Spec.NodeSelector) > 0; got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestOnlyAPodWithNoControllerIsReleased(t *testing.T) {
	deployment := owned(Deployments)[0]
	deployment.Controller = nil
	foreign := deployment
	foreign.APIVersion = "example.com/v1"
	for name, test := range map[string]struct {
		owners []metav1.OwnerReference
		want   Owner
	}{
		"released":           {[]metav1.OwnerReference{foreign, deployment}, Owner{Group: "apps", Kind: "Deployment", Name: "owner", UID: "owner"}},
		"adopted again":      {append(owned(ReplicaSets), deployment), Owner{}},
		"another API's kind": {[]metav1.OwnerReference{foreign}, Owner{}},
	} {
		pod := productionPod(0)
		pod.OwnerReferences = test.owners
		if got := recordOf(pod).ReleasedBy; got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestARenewedLeaseIsKeptButIsNoChange(t *testing.T) {
	lease := func(holder string, second int64) Object {
		return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: new(metav1.NewMicroTime(time.Unix(second, 0)))}}
	}
	var store Store
	if !store.Put(lease("a", 1)) || store.Put(lease("a", 2)) {
		t.Error("want a change for a new Lease, and none for its renewal")
	}
	if got := store.Lease(Key{}).Renewed.Unix(); got != 2 {
		t.Errorf("it was renewed at %d, want 2", got)
	}
	if !store.Put(lease("b", 3)) || !store.Put(lease("", 4)) {
		t.Error("want a change for a new holder, and for none")
	}
}
