package cluster

import (
	"fmt"
	"reflect"
	"runtime"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

func marshal(t testing.TB, object Object) []byte {
	t.Helper()
	data, err := object.(interface{ Marshal() ([]byte, error) }).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func recordOf(pod Object) *Pod {
	var store Store
	store.Put(pod)
	return store.Pod(KeyOf(pod))
}

func owned(kind *Kind) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: kind.GroupVersion().String(), Kind: kind.Name, Name: "owner", UID: "owner", Controller: new(true)}}
}

// A field that a mask skips by mistake, or that a record starts to use, shows here.
func TestSkippedFieldsChangeNoRecord(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.2).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(c.Int63n(1000), resource.DecimalSI)
		},
		func(meta *metav1.ObjectMeta, c randfill.Continue) {
			c.FillNoCustom(meta)
			meta.OwnerReferences = owned([]*Kind{Deployments, ReplicaSets, StatefulSets, Nodes}[c.Intn(4)])
			// The filler leaves every pointer to a time nil.
			if c.Bool() {
				meta.DeletionTimestamp = &meta.CreationTimestamp
			}
			if meta.Annotations != nil {
				meta.Annotations[mark.Keys[c.Intn(len(mark.Keys))]], meta.Annotations[corev1.PodDeletionCost] = "true", fmt.Sprint(c.Intn(9))
				meta.Annotations[corev1.SeccompPodAnnotationKey] = c.String(0)
			}
			if c.Bool() {
				meta.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "abc"}
			}
		},
		// These are read only where they have the right value, which chance would never give them.
		func(condition *corev1.PodCondition, c randfill.Continue) {
			c.FillNoCustom(condition)
			condition.Type, condition.Reason = []corev1.PodConditionType{corev1.PodReady, corev1.PodResizePending}[c.Intn(2)], corev1.PodReasonInfeasible
		},
		func(phase *corev1.PodPhase, c randfill.Continue) {
			*phase = []corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodRunning, corev1.PodFailed}[c.Intn(4)]
		},
		func(name *corev1.NodeConditionType, _ randfill.Continue) { *name = corev1.NodeReady },
		func(status *corev1.ConditionStatus, _ randfill.Continue) { *status = corev1.ConditionTrue },
		func(volume *corev1.Volume, c randfill.Continue) {
			if c.FillNoCustom(volume); c.Bool() {
				volume.Name, volume.VolumeSource = "disk", corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}
			} else if c.Bool() {
				volume.Name, volume.VolumeSource = "disk", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
			} else if c.Bool() {
				volume.VolumeSource = corev1.VolumeSource{Projected: volume.Projected}
			} else if volume.HostPath = nil; c.Bool() {
				volume.Ephemeral = nil
			}
		},
		func(mount *corev1.VolumeMount, c randfill.Continue) {
			if c.FillNoCustom(mount); c.Bool() {
				mount.Name = "disk"
			}
			if c.Bool() {
				mount.MountPath = "/data"
			}
			// The API server allows no empty option.
			if mount.RecursiveReadOnly != nil {
				*mount.RecursiveReadOnly = corev1.RecursiveReadOnlyEnabled
			}
			for i := range mount.BindMountOptions {
				mount.BindMountOptions[i] = "noexec"
			}
		},
		func(pod *corev1.Pod, c randfill.Continue) {
			c.FillNoCustom(pod)
			if c.Bool() {
				pod.Spec.Volumes = nil
			}
			if c.Bool() {
				pod.Spec.NodeName = ""
			} else {
				pod.Status.StartTime = new(metav1.Unix(c.Int63n(1e9), 0))
			}
			for i := range min(len(pod.Spec.Containers), len(pod.Status.ContainerStatuses)) {
				pod.Status.ContainerStatuses[i].Name = pod.Spec.Containers[i].Name
			}
		},
	)
	var decoder Decoder
	for _, kind := range Kinds {
		for range map[bool]int{false: 40, true: 400}[kind == Pods] {
			whole := kind.New()
			filler.Fill(whole)
			data := marshal(t, whole)
			whole = kind.New()
			if err := whole.Unmarshal(data); err != nil {
				t.Fatal(err)
			}
			var store Store
			store.Put(whole)
			// The second time, the decoder reuses what it can of the first.
			for range 2 {
				part, err := decoder.Decode(kind, data)
				if err != nil {
					t.Fatal(err)
				}
				if store.Put(part) {
					t.Fatalf("a %s gives another record when it is decoded in part", kind.Name)
				}
			}
		}
	}
}

// Each pod is the one before but for one thing, which the decoder must not take from that.
func TestAPodInheritsNothingFromTheOneBefore(t *testing.T) {
	var decoder Decoder
	var store Store
	for i, change := range []func(*corev1.Pod){
		func(*corev1.Pod) {},
		func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Unix(1, 0)) },
		func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Status.NominatedNodeName = "", "n1" },
		func(pod *corev1.Pod) { pod.Status.StartTime = new(metav1.Unix(1, 0)) },
		func(pod *corev1.Pod) { pod.Annotations[corev1.PodDeletionCost] = "5" },
		func(pod *corev1.Pod) { pod.Annotations[mark.IgnoreKey] = "true" },
		func(pod *corev1.Pod) { pod.Labels["role"] = "primary" },
		func(pod *corev1.Pod) { pod.Namespace = "other" },
		mountEmptyDir("/data"),
		mountEmptyDir("/tmp"),
		func(pod *corev1.Pod) { pod.Spec.Containers[1].Resources.Requests = nil },
		func(pod *corev1.Pod) {
			pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}
		},
	} {
		changed := productionPod(1)
		change(changed)
		for _, pod := range []*corev1.Pod{productionPod(0), changed, productionPod(2)} {
			part, err := decoder.Decode(Pods, marshal(t, pod))
			if err != nil {
				t.Fatal(err)
			}
			if store.Put(part); store.Put(pod) {
				t.Errorf("change %d: pod %s gives another record when it is decoded in part", i, pod.Name)
			}
		}
	}
}

func TestReplicasAreDecodedOnce(t *testing.T) {
	var decoder Decoder
	var parts []*commonPart
	for i, path := range []string{"/tmp", "/tmp", "/data", "/tmp"} {
		replica := productionPod(i)
		mountEmptyDir(path)(replica)
		pod, err := decoder.Decode(Pods, marshal(t, replica))
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, pod.(*splitPod).common)
	}
	if parts[0] != parts[1] || parts[0] != parts[3] {
		t.Error("what replicas have in common was decoded twice")
	}
	if parts[0] == parts[2] {
		t.Error("a pod that differs was taken for a replica")
	}
}

func mountEmptyDir(path string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "files", VolumeSource: source})
		main := &pod.Spec.Containers[0]
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: "files", MountPath: path})
	}
}

// The pods differ only in a mount, which is no part of Shape.Admitted.
func TestADataDirectoryIsSeenThroughTheMasks(t *testing.T) {
	var decoder Decoder
	var records []*Pod
	for _, path := range []string{"/data", "/tmp"} {
		pod := productionPod(0)
		mountEmptyDir(path)(pod)
		decoded, err := decoder.Decode(Pods, marshal(t, pod))
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, recordOf(decoded))
	}
	if data, scratch := records[0].LocalVolumes, records[1].LocalVolumes; len(data) != 1 || len(scratch) != 0 {
		t.Errorf("got %v for /data and %v for /tmp, want one volume and none", data, scratch)
	}
}

func TestDecodeRefusesACutObject(t *testing.T) {
	data := marshal(t, productionPod(0))
	if _, err := new(Decoder).Decode(Pods, data[:len(data)-3]); err == nil {
		t.Error("no error")
	}
}

// productionPod is one of ten replicas, with what differs between real ones.
func productionPod(i int) *corev1.Pod {
	app, token := fmt.Sprint("app-", i/10), fmt.Sprint("kube-api-access-", i)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprint(app, "-abc-", i), OwnerReferences: owned(ReplicaSets),
			Labels:        map[string]string{"app": app, appsv1.DefaultDeploymentUniqueLabelKey: "abc"},
			Annotations:   map[string]string{"cni/address": fmt.Sprint(i)},
			ManagedFields: []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(string(make([]byte, 4000)))}},
		},
		Spec: corev1.PodSpec{
			NodeName: fmt.Sprint("n", i%5000),
			Volumes:  []corev1.Volume{{Name: token, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}},
		},
	}
	for _, name := range []string{"main", "proxy"} {
		container := corev1.Container{
			Name: name, Image: app + ":1", VolumeMounts: []corev1.VolumeMount{{Name: token, ReadOnly: true}}, ReadinessProbe: &corev1.Probe{},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
		}
		for n := range 15 {
			container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: pod.Name})
		}
		pod.Spec.Containers = append(pod.Spec.Containers, container)
	}
	return pod
}

func TestReplicasShareTheirShapeAndLabels(t *testing.T) {
	a, b, other := recordOf(productionPod(0)), recordOf(productionPod(1)), recordOf(productionPod(10))
	if a.Shape != b.Shape || a.Labels != b.Labels {
		t.Error("two replicas have copies of their own")
	}
	if a.Shape == other.Shape || reflect.DeepEqual(a.Labels, other.Labels) {
		t.Error("two workloads were taken for one")
	}
}

func TestAPodBeingShrunkKeepsItsRoom(t *testing.T) {
	pod := productionPod(0)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "proxy", AllocatedResources: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}}}
	if got := recordOf(pod).Requests.MilliCPU; got != 2100 {
		t.Errorf("it takes %dm, want 2100m", got)
	}
}

func TestOnlyAChangeThatMattersCounts(t *testing.T) {
	var store Store
	store.Put(productionPod(0))
	restarted, ready, finished := productionPod(0), productionPod(0), productionPod(0)
	restarted.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", RestartCount: 1}}
	ready.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	finished.Status.Phase = corev1.PodSucceeded
	before := store.Clone()
	if store.Put(restarted) || !store.Put(ready) || !store.Put(finished) {
		t.Error("want no change for a restart count, and one each for becoming Ready and finishing")
	}
	if now, then := store.Snapshot().Pods.Len(), before.Snapshot().Pods.Len(); now != 0 || then != 1 {
		t.Errorf("the store has %d pods and its earlier clone %d, want 0 and 1", now, then)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, pods := range []int{15_000, 150_000} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			encoded := make([][]byte, pods)
			for i := range encoded {
				encoded[i] = marshal(b, productionPod(i))
			}
			empty := liveBytes()
			var store *Store
			for b.Loop() {
				var decoder Decoder
				store = &Store{}
				for _, data := range encoded {
					pod, err := decoder.Decode(Pods, data)
					if err != nil {
						b.Fatal(err)
					}
					store.Put(pod)
				}
			}
			b.ReportMetric((liveBytes()-empty)/float64(pods), "kept-B/pod")
			runtime.KeepAlive(store)
			runtime.KeepAlive(encoded)
		})
	}
}

func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
