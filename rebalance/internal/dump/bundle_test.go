package dump

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// files holds the text of a bundle's files, by path.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) tar(t *testing.T) string {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		err := w.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(f[name]))})
		if err == nil {
			_, err = io.WriteString(w, f[name])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func (f files) zip(t *testing.T, separator string) string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		entry, err := w.Create(strings.ReplaceAll(name, "/", separator))
		if err == nil {
			_, err = io.WriteString(entry, f[name])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func saved(t *testing.T, name, content string) string {
	return filepath.Join(writeFiles(t, files{name: content}), name)
}

// packings returns the bundle in each way in which it may arrive.
func (f files) packings(t *testing.T) map[string]Source {
	return map[string]Source{
		"folder":           {Paths: []string{writeFiles(t, f)}},
		"tar.gz":           {Paths: []string{saved(t, "bundle.tar.gz", gzipped(f.tar(t)))}},
		"zip":              {Paths: []string{saved(t, "bundle.zip", f.zip(t, "/"))}},
		"zip from Windows": {Paths: []string{saved(t, "bundle.zip", f.zip(t, `\`))}},
		"tar in a pipe":    {Paths: []string{"-"}, Stdin: strings.NewReader(f.tar(t))},
	}
}

func (f files) read(t *testing.T) (*Dump, error) { return readText(t, f.tar(t)) }

// sampleLists returns the sample's nodes, pods, Deployments and budgets, each as a typed list.
func sampleLists(t *testing.T) (nodes, pods, deployments, budgets object) {
	typed := typedLists(sampleObjects(t))
	return typed[0], typed[1], typed[2], typed[3]
}

const noPods = `{"kind":"PodList","apiVersion":"v1","items":[]}`

func troubleshootBundle(t *testing.T) files {
	nodes, pods, deployments, budgets := sampleLists(t)
	return files{
		"sb/version.yaml":                                               "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n",
		"sb/analysis.json":                                              `[{"name":"pods","involvedObject":{"kind":"Pod","apiVersion":"v1"}}]`,
		"sb/cluster-info/cluster_version.json":                          `{"info":{"major":"1"}}`,
		"sb/cluster-resources/nodes.json":                               kindFirst(nodes),
		"sb/cluster-resources/pvs.json":                                 "",
		"sb/cluster-resources/pvs-errors.json":                          `["persistentvolumes is forbidden"]`,
		"sb/cluster-resources/resources.json":                           `[{"kind":"APIResourceList","resources":[{"kind":"Pod"}]}]`,
		"sb/cluster-resources/pods/default.json":                        noPods,
		"sb/cluster-resources/pods/kube-public.json":                    noPods,
		"sb/cluster-resources/pods/kube-system.json":                    kindFirst(pods),
		"sb/cluster-resources/pods/logs/kube-system/dns-5d8f-a/dns.log": "started\n",
		"sb/cluster-resources/deployments/kube-system.json":             kindFirst(deployments),
		"sb/cluster-resources/pod-disruption-budgets/kube-system.json":  kindFirst(budgets),
	}
}

// asRancherYAML writes a list as Rancher's tool does.
func asRancherYAML(items []object) string {
	text := strings.NewReplacer(`""`, `"null"`, ": null", `: "null"`).Replace(asYAML(listOf(items)))
	return text + "  continue: \"null\"\n"
}

func rancherBundle(t *testing.T) files {
	items := sampleObjects(t)
	items[4]["spec"].(object)["template"].(object)["metadata"].(object)["creationTimestamp"] = nil
	return files{
		"sb/metadata.yaml":                                                    "bundlename: bundle-x\n",
		"sb/nodes/n1.zip":                                                     files{"n1/kubelet.log": "started\n"}.zip(t, "/"),
		"sb/logs/kube-system/dns/dns.log":                                     "started\n",
		"sb/yamls/cluster/v1/nodes.yaml":                                      asRancherYAML(items[:2]),
		"sb/yamls/cluster/storage.example/v1/nodes.yaml":                      asRancherYAML(items[6:7]),
		"sb/yamls/namespaced/kube-system/v1/pods.yaml":                        asRancherYAML(items[2:4]),
		"sb/yamls/namespaced/kube-system/apps/v1/deployments.yaml":            asRancherYAML(items[4:5]),
		"sb/yamls/namespaced/kube-system/policy/v1/poddisruptionbudgets.yaml": asRancherYAML(items[5:6]),
	}
}

func mustGather(t *testing.T) files {
	items := sampleObjects(t)
	_, pods, deployments, budgets := sampleLists(t)
	return files{
		"mg/timestamp": "2026-03-01 12:00:00\n",
		"mg/image/cluster-scoped-resources/core/nodes/n1.yaml":             "---\n" + asYAML(items[0]),
		"mg/image/cluster-scoped-resources/core/nodes/n2.yaml":             "---\n" + asYAML(items[1]),
		"mg/image/etcd_info/member_list.json":                              `{"members":[]}`,
		"mg/image/namespaces/kube-system/core/pods.yaml":                   "---\n" + asYAML(pods),
		"mg/image/namespaces/kube-system/pods/dns-5d8f-a/dns-5d8f-a.yaml":  "---\n" + asYAML(items[2]),
		"mg/image/namespaces/kube-system/apps/deployments.yaml":            "---\n" + asYAML(deployments),
		"mg/image/namespaces/kube-system/policy/poddisruptionbudgets.yaml": "---\n" + asYAML(budgets),
		"mg/image/namespaces/kube-system/core/serviceaccounts/one.yaml":    "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: one, uid: one}\n",
	}
}

func clusterInfoDump(t *testing.T) files {
	nodes, pods, deployments, budgets := sampleLists(t)
	return files{
		"nodes.json":                               kindFirst(nodes),
		"budgets.json":                             kindFirst(budgets), // added by hand
		"default/replication-controllers.json":     `{"kind":"ReplicationControllerList","apiVersion":"v1","items":[]}`,
		"kube-system/replication-controllers.json": `{"kind":"ReplicationControllerList","apiVersion":"v1","items":[]}`,
		"kube-system/pods.json":                    kindFirst(pods),
		"kube-system/deployments.json":             kindFirst(deployments),
		"kube-system/dns-5d8f-a/logs.txt":          containerLog,
	}
}

func TestEachToolsBundleGivesTheCleanCluster(t *testing.T) {
	nodes, pods, _, _ := sampleLists(t)
	for name, tc := range map[string]struct {
		bundle      files
		wantSkipped skipped
		wantLeftOut []string
	}{
		"Troubleshoot": {troubleshootBundle(t), skipped{otherFiles: 1, otherData: 4, otherKinds: 1}, nil},
		"Troubleshoot, with bare arrays": {
			troubleshootBundle(t).with(files{
				"sb/cluster-resources/nodes.json":            asJSON(nodes["items"]),
				"sb/cluster-resources/pods/kube-system.json": asJSON(pods["items"]),
				"sb/cluster-resources/namespaces.json":       `[{"metadata":{"name":"shop","uid":"shop"}}]`,
			}),
			skipped{otherFiles: 1, otherData: 4, otherKinds: 1}, []string{"shop"},
		},
		"Rancher":           {rancherBundle(t), skipped{otherFiles: 2, otherData: 1, otherKinds: 1}, []string{"default", "kube-public"}},
		"must-gather":       {mustGather(t), skipped{otherFiles: 1, otherData: 1}, []string{"default", "kube-public"}},
		"cluster-info dump": {clusterInfoDump(t), skipped{otherFiles: 1}, []string{"kube-public"}},
		"no tool's":         {files{"all.yaml": sampleYAML(t), "Chart.yaml": "apiVersion: v2\nname: dns\n"}, skipped{otherData: 1, otherKinds: 2}, nil},
	} {
		for packing, source := range tc.bundle.packings(t) {
			t.Run(name+", "+packing, func(t *testing.T) {
				got, err := Read(t.Context(), source, now)
				if err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(wantSample, describe(got.Cluster)); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
				if got.skipped != tc.wantSkipped {
					t.Errorf("skipped %+v, want %+v", got.skipped, tc.wantSkipped)
				}
				if !slices.Equal(got.Cluster.LeftOut, tc.wantLeftOut) {
					t.Errorf("it leaves out %q, want %q", got.Cluster.LeftOut, tc.wantLeftOut)
				}
			})
		}
	}
}

func TestOnlyRanchersQuotedNullsAreEmpty(t *testing.T) {
	nodes := sampleObjects(t)[:2]
	nodes[0]["metadata"].(object)["labels"] = object{corev1.LabelOSStable: "", "null": "key"}
	for path, want := range map[string]string{"sb/yamls/cluster/v1/nodes.yaml": "", "sb/z/nodes.yaml": "null"} {
		bundle := rancherBundle(t)
		delete(bundle, "sb/yamls/cluster/v1/nodes.yaml")
		got, err := bundle.with(files{path: asRancherYAML(nodes)}).read(t)
		if err != nil {
			t.Fatal(err)
		}
		wantLabels := map[string]string{corev1.LabelOSStable: want, "null": "key"}
		if labels := got.Cluster.Host("n1").Labels; !maps.Equal(labels, wantLabels) {
			t.Errorf("%s: got the labels %v, want %v", path, labels, wantLabels)
		}
	}
}

func TestAMustGathersFewServiceAccountsAreNotTakenForAll(t *testing.T) {
	const account = "mg/image/namespaces/kube-system/core/serviceaccounts/one.yaml"
	for name, tc := range map[string]struct {
		bundle files
		want   bool
	}{
		"must-gather":  {mustGather(t), false},
		"Troubleshoot": {troubleshootBundle(t).with(files{"sb/accounts.yaml": mustGather(t)[account]}), true},
	} {
		got, err := tc.bundle.read(t)
		if err != nil {
			t.Fatal(err)
		}
		if has := got.Cluster.Has(cluster.ServiceAccounts); has != tc.want {
			t.Errorf("%s: has ServiceAccounts is %t, want %t", name, has, tc.want)
		}
	}
}

func TestABrokenFileIsSkippedUnlessItMayBeNeeded(t *testing.T) {
	_, pods, _, _ := sampleLists(t)
	const events = "apiVersion: v1\nitems:\n- apiVersion: v1\n  involvedObject:\n    kind: Pod\n  kind: Event\n  message: \"cut"
	firstHalf := func(text string) string { return text[:len(text)/2] }
	for name, tc := range map[string]struct{ text, wantError string }{
		"events in YAML":       {events, ""},
		"events in JSON":       {`{"apiVersion":"v1","items":[{"involvedObject":{"kind":"Pod"},"kind":"Event"},{"cut`, ""},
		"a program's output":   {"{\"status\": 1}\nexit code 1\n", ""},
		"binary":               {"\x00\x01\x02", ""},
		"a huge other object":  {`{"a":"` + strings.Repeat("b", maxObjectBytes+2*readBytes) + `"}`, ""},
		"pods in JSON":         {kindFirst(pods)[:100], "line 1: the dump is cut short"},
		"pods in YAML":         {"items:\n- kind: Pod\n  metadata: {", "line 3: invalid YAML"},
		"pods before the kind": {firstHalf(asJSON(pods)), "the dump is cut short"},
		"a DaemonSet's pods":   {firstHalf(strings.ReplaceAll(asJSON(pods), "ReplicaSet", "DaemonSet")), "the dump is cut short"},
		"a List":               {firstHalf(sampleYAML(t)), "line "},
		"after a warning":      {"Warning: v1 is deprecated\n" + asJSON(sampleObjects(t)[2]), "invalid YAML"},
		"a field of a pod":     {strings.Replace(kindFirst(pods), `"100m"`, `"HIDDEN"`, 1), `Pod kube-system/dns-5d8f-a: invalid value at "/spec/containers/0/resources/requests/cpu"`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := troubleshootBundle(t).with(files{"sb/broken.json": tc.text}).read(t)
			const file = "standard input: ./sb/broken.json: "
			switch {
			case tc.wantError != "":
				if err == nil || !strings.HasPrefix(err.Error(), file) || !strings.Contains(err.Error(), tc.wantError) {
					t.Errorf("got %v, want %s... %s", err, file, tc.wantError)
				}
			case err != nil:
				t.Error(err)
			case got.skipped.unreadableFiles != 1 || !strings.Contains(strings.Join(got.Notes(), " "), file):
				t.Errorf("the notes do not name the file: %q", got.Notes())
			}
			if _, err := readText(t, tc.text); err == nil || !positioned.MatchString(err.Error()) {
				t.Errorf("named by itself: got %v, want an error with a line", err)
			}
		})
	}
}

func TestManifestsInABundleAreSkipped(t *testing.T) {
	const budget = "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: unapplied, namespace: kube-system}\nspec: {selector: {}}\n"
	manifests := files{
		"sb/manifests/etcd.yaml":   "apiVersion: v1\nkind: Pod\nmetadata: {name: etcd, creationTimestamp: null}\nstatus: {}\n",
		"sb/manifests/budget.yaml": budget,
	}
	const byHand = `{kind: Node, metadata: {name: n1}, status: {}}
---
{kind: Pod, metadata: {name: p, namespace: kube-system}, status: {phase: Running}}`
	for name, tc := range map[string]struct {
		bundle                   files
		wantSkipped, wantBudgets int
	}{
		"beside a real dump":     {troubleshootBundle(t), 2, 1},
		"in one written by hand": {files{"dump.yaml": byHand}, 1, 1},
	} {
		got, err := tc.bundle.with(manifests).read(t)
		if err != nil {
			t.Fatal(err)
		}
		budgets := len(got.Cluster.Namespaces["kube-system"].Budgets)
		if got.skipped.manifests != tc.wantSkipped || budgets != tc.wantBudgets {
			t.Errorf("%s: %d manifests and %d budgets, want %d and %d", name, got.skipped.manifests, budgets, tc.wantSkipped, tc.wantBudgets)
		}
	}
}

func TestADamagedArchiveIsAnError(t *testing.T) {
	// What is lost is of no needed kind, but nothing shows that nothing else followed.
	bundle := troubleshootBundle(t).with(files{"sb/z.json": strings.Repeat(`{"a":1}`, 1000)})
	plain, packed, zipped := bundle.tar(t), gzipped(bundle.tar(t)), bundle.zip(t, "/")
	for name, content := range map[string]string{
		"cut.tar":             plain[:len(plain)-3000],
		"cut.tar.gz":          packed[:len(packed)-30],
		"bad-checksum.tar.gz": packed[:len(packed)-8] + "XXXX" + packed[len(packed)-4:],
		"cut.zip":             zipped[:len(zipped)-30],
	} {
		path := saved(t, name, content)
		_, err := Read(t.Context(), Source{Paths: []string{path}}, now)
		if want := path + ": the archive is damaged or cut short"; err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestABundleIsRefusedPastItsUnpackedSize(t *testing.T) {
	const limit = 1 << 20
	large := strings.Repeat(" ", 2*limit)
	for name, tc := range map[string]struct {
		content string
		want    error
	}{
		"a log in a tar.gz": {gzipped(files{"a.log": large}.tar(t)), errDumpTooLarge},
		"JSON in a zip":     {files{"a.json": large}.zip(t, "/"), errDumpTooLarge},
		"gzip in a zip":     {files{"a.json.gz": gzipped(large)}.zip(t, "/"), errDumpTooLarge},
		"a log in a zip, which is never unpacked": {files{"a.log": large}.zip(t, "/"), nil},
	} {
		r := newReader(Source{})
		r.textLeft, r.archivesLeft = limit, limit
		if err := r.readPath(t.Context(), saved(t, "bundle", tc.content)); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestNotesOnABundle(t *testing.T) {
	got, err := mustGather(t).read(t)
	if err != nil {
		t.Fatal(err)
	}
	notes := got.Notes()
	for _, want := range []string{
		"Skipped in the bundle: logs and other files (1), JSON or YAML files with no Kubernetes object (1).",
		"So these answers are weaker: how many replicas a workload should have, and whether it is being updated; " +
			"what a namespace's labels and annotations select or forbid; which replica is the leader; whether a replacement pod can be created.",
		"The bundle leaves out some namespaces, such as default. Their workloads were not judged, and nodes may look emptier than they are.",
	} {
		if !slices.Contains(notes, want) {
			t.Errorf("got %q, want among them %q", notes, want)
		}
	}
}
