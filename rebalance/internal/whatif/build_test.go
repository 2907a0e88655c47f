package whatif

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/respread/respread/rebalance/internal/cluster"
	ct "github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
)

const (
	zoneKey, hostKey = corev1.LabelTopologyZone, corev1.LabelHostname
	hard             = corev1.DoNotSchedule
)

// row is a cluster, and all that its forecast must find, in the form of lines.
type row struct {
	name string
	// nodes defaults to three in one zone, and targets to node/n1.
	nodes, targets string
	build          func(*ct.Cluster)
	want           []string
}

func run(t *testing.T, event Event, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			c := ct.New(cmp.Or(r.nodes, "n1:a n2:a n3:a"))
			r.build(c)
			check(t, ask(t, c, Question{Event: event, Targets: strings.Fields(cmp.Or(r.targets, "node/n1"))}), r.want...)
		})
	}
}

// input takes the cluster for a whole one, in which an absent kind has no objects.
func input(c *ct.Cluster) planner.Input {
	c.Add(&corev1.ServiceAccount{ObjectMeta: ct.Meta("default")})
	store := cluster.Store{KeepJobs: true}
	store.SetServerVersion(&version.Info{GitVersion: "v1.34.0"})
	for _, object := range c.Objects {
		store.Put(object.DeepCopyObject().(cluster.Object))
	}
	return planner.Input{Cluster: store.Snapshot(), Policy: planner.DefaultPolicy(), Now: ct.Now}
}

func ask(t *testing.T, c *ct.Cluster, q Question) Forecast {
	t.Helper()
	forecast, err := Ask(input(c), q)
	if err != nil {
		t.Fatal(err)
	}
	return forecast
}

func check(t *testing.T, f Forecast, want ...string) {
	t.Helper()
	if diff := gocmp.Diff(want, lines(f)); diff != "" {
		t.Errorf("(-want +got):\n%s\n%+v", diff, f)
	}
	if safe := len(want) == len(f.Warnings); f.Safe != safe {
		t.Errorf("safe is %t, want %t", f.Safe, safe)
	}
}

func lines(f Forecast) (all []string) {
	add := func(list string, p Problem, more string) {
		all = append(all, strings.Join(strings.Fields(fmt.Sprintln(p.Target, list, cmp.Or(p.Pod, p.Workload.Name), p.Reason, more)), " "))
	}
	for _, outages := range [][]Outage{f.Down, f.Webhooks} {
		for _, o := range outages {
			if o.ComesBack {
				add("down", o.Problem, fmt.Sprint("for ", o.AfterSeconds))
			} else {
				add("down", o.Problem, "for good")
			}
		}
	}
	for i, problems := range [][]Problem{f.Pending, f.Blocked, f.Lost, f.Unknown, f.Warnings} {
		for _, p := range problems {
			add([]string{"pending", "blocked", "lost", "unknown", "warning"}[i], p, "")
		}
	}
	return all
}

func spec(edit func(*corev1.PodSpec)) ct.Edit {
	return func(t *corev1.PodTemplateSpec) { edit(&t.Spec) }
}

func priority(value int32) ct.Edit { return spec(func(s *corev1.PodSpec) { s.Priority = &value }) }

func tolerates(toleration corev1.Toleration) ct.Edit {
	return spec(func(s *corev1.PodSpec) { s.Tolerations = append(s.Tolerations, toleration) })
}

func marked(key, value string) ct.Edit {
	return func(t *corev1.PodTemplateSpec) { t.Annotations[key] = value }
}

func mounts(source corev1.VolumeSource) ct.Edit {
	return spec(func(s *corev1.PodSpec) {
		s.Volumes = append(s.Volumes, corev1.Volume{Name: "data", VolumeSource: source})
		s.Containers[0].VolumeMounts = append(s.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "data"})
	})
}

func fill(c *ct.Cluster, nodes, cpu string) {
	c.Bystander("filler-"+cpu, nodes, ct.Requests("cpu="+cpu), priority(1000))
}

func unready(pod *corev1.Pod) { pod.Status.Conditions = nil }

func ownedBy(w *ct.Workload, apiVersion, kind string) {
	for _, pod := range w.Pods {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: w.Ref.Name, Controller: new(true)}}
	}
}

// attach gives a pod a ReadWriteOnce volume that can be reached from nodes with that label.
func attach(c *ct.Cluster, pod *corev1.Pod, key, value string) {
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Spec: corev1.PersistentVolumeSpec{
		AccessModes: modes,
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
		}}}},
	}}
	c.Add(volume, &corev1.PersistentVolumeClaim{ObjectMeta: ct.Meta(pod.Name), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: pod.Name, AccessModes: modes}})
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: "disk", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}},
	})
}

// webhook has a workload serve one that fails closed for a resource.
func webhook(c *ct.Cluster, resource string) {
	const name = "hook"
	c.Add(
		&corev1.Service{ObjectMeta: ct.Meta(name), Spec: corev1.ServiceSpec{Selector: ct.Selector(name).MatchLabels}},
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []admissionv1.ValidatingWebhook{{
			Name:         name,
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: metav1.NamespaceSystem, Name: name}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
		}}},
	)
}
