package dump

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/respread/respread/rebalance/internal/cluster"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// object is an API object as JSON has it.
type object = map[string]any

// sampleObjects returns the items of testdata/list.yaml.
func sampleObjects(t testing.TB) []object {
	var sample struct{ Items []object }
	if err := yaml.Unmarshal([]byte(sampleYAML(t)), &sample); err != nil {
		t.Fatal(err)
	}
	return sample.Items
}

func sampleYAML(t testing.TB) string {
	text, err := os.ReadFile("testdata/list.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// wantSample is what describe says of the sample.
const wantSample = `node n1 zone=a ready=true pods=2
node n2 zone=b ready=true pods=0
Deployment/kube-system/dns desired=2 replicas=2 budgets=1
`

func describe(snapshot *cluster.Snapshot) string {
	var text strings.Builder
	for _, host := range snapshot.Hosts {
		fmt.Fprintf(&text, "node %s zone=%s ready=%t pods=%d\n", host.Name, host.Zone(), host.Ready, len(host.Pods))
	}
	for _, w := range snapshot.Workloads {
		fmt.Fprintf(&text, "%s desired=%d replicas=%d budgets=%d\n", w.Ref, w.Desired, len(w.Replicas), len(snapshot.Namespaces[w.Ref.Namespace].Budgets))
	}
	return text.String()
}

func listOf(items []object) object {
	return object{"apiVersion": "v1", "items": items, "kind": "List", "metadata": object{"resourceVersion": ""}}
}

// typedLists returns a list for each kind, whose items do not say what they are.
func typedLists(items []object) []object {
	var lists []object
	for _, item := range items {
		kind := item["kind"].(string) + "List"
		if len(lists) == 0 || lists[len(lists)-1]["kind"] != kind {
			lists = append(lists, object{"apiVersion": item["apiVersion"], "kind": kind, "items": []object{}})
		}
		last := lists[len(lists)-1]
		delete(item, "kind")
		delete(item, "apiVersion")
		last["items"] = append(last["items"].([]object), item)
	}
	return lists
}

func asJSON(v any) string {
	text, err := json.MarshalIndent(v, "", "    ")
	if err != nil {
		panic(err)
	}
	return string(text) + "\n"
}

// kindFirst writes a typed list in the API server's order, and on one line.
func kindFirst(list any) string {
	l := list.(object)
	items := strings.ReplaceAll(asJSON(l["items"]), "\n", "")
	return fmt.Sprintf(`{"kind":%q,"apiVersion":%q,"metadata":{},"items":%s}`+"\n", l["kind"], l["apiVersion"], items)
}

func asYAML(v any) string {
	text, err := yaml.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func joined(documents []object, encode func(any) string, separator string) string {
	var texts []string
	for _, document := range documents {
		texts = append(texts, encode(document))
	}
	return strings.Join(texts, separator)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // A buffer takes anything.
	w.Close()
	return packed.String()
}

func readText(t testing.TB, text string) (*Dump, error) {
	return Read(t.Context(), Source{Paths: []string{"-"}, Stdin: strings.NewReader(text), LockNamespace: "kube-system"}, now)
}

func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func parseObject(t testing.TB, text string) object {
	var parsed object
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}
