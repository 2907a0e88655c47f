package dump

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const containerLog = `==== START logs for container dns of pod kube-system/dns-5d8f-a ====
{"kind":"Node","apiVersion":"v1"
---
no line break==== END logs for container dns of pod kube-system/dns-5d8f-a ====
`

// forms returns the sample in each form that a dump takes.
func forms(t testing.TB) map[string]string {
	items := sampleObjects(t)
	typed := typedLists(sampleObjects(t))
	head, rest, _ := strings.Cut(sampleYAML(t), "items:\n")
	body, tail, _ := strings.Cut(rest, "kind: List")
	return map[string]string{
		"YAML List":              sampleYAML(t),
		"indented items":         head + "items: # all\n\n" + regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(body, "  $1") + "kind: List" + tail,
		"YAML with marks":        "%YAML 1.1\n# a comment\n---\n" + sampleYAML(t) + "...\n---\n",
		"YAML documents":         joined(items, asYAML, "---\n"),
		"YAML sequence":          asYAML(items),
		"YAML typed lists":       joined(typed, asYAML, "---\n"),
		"YAML in flow style":     strings.Replace(asJSON(listOf(items)), `"apiVersion"`, "apiVersion", 1),
		"YAML with a long line":  "# " + strings.Repeat("-", 2*readBytes) + " ...\n" + sampleYAML(t),
		"JSON List":              asJSON(listOf(items)),
		"JSON documents":         joined(items, asJSON, ""),
		"JSON documents, parted": joined(items, asJSON, "---\n"),
		"JSON array":             asJSON(items),
		"typed lists":            joined(typed, kindFirst, ""),
		"typed lists, kind last": joined(typed, asJSON, ""),
		"lists in a List":        asJSON(listOf(typed)),
		"JSON among logs":        joined(typed, kindFirst, containerLog),
		"YAML among logs":        joined(typed, asYAML, containerLog+"---\n"),
		"a list with no items":   `{"kind":"List","items":[{"kind":"PodList","items":null},{"kind":"AccessList"}]}` + asJSON(items),
	}
}

func TestEveryFormAndEncodingGivesTheSameCluster(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			if err != nil {
				t.Fatal(err)
			}
			return encoded
		}
	}
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	encodings := map[string]func(string) string{
		"plain":            strings.Clone,
		"gzip":             gzipped,
		"BOM":              func(text string) string { return "\ufeff" + text },
		"CRLF":             crlf,
		"no last break":    func(text string) string { return strings.TrimSuffix(text, "\n") },
		"UTF-16BE":         utf16(unicode.BigEndian),
		"PowerShell, gzip": func(text string) string { return gzipped(utf16(unicode.LittleEndian)(crlf(text))) },
	}
	for form, text := range forms(t) {
		for encoding, encode := range encodings {
			got, err := readText(t, encode(text))
			if err != nil {
				t.Errorf("%s, %s: %v", form, encoding, err)
			} else if diff := cmp.Diff(wantSample, describe(got.Cluster)); diff != "" {
				t.Errorf("%s, %s (-want +got):\n%s", form, encoding, diff)
			}
		}
	}
}

func TestFilesAndDirectories(t *testing.T) {
	typed := typedLists(sampleObjects(t))
	dir := writeFiles(t, map[string]string{
		"nodes.json":                      kindFirst(typed[0]),
		"._nodes.json":                    "\x00\x05",
		".git/config.yaml":                "not: a dump",
		"kube-system/pods.YAML.gz":        gzipped(asYAML(typed[1])),
		"kube-system/rest.yml":            joined(typed[2:], asYAML, "---\n"),
		"kube-system/dns-5d8f-a/logs.txt": containerLog,
	})
	for name, paths := range map[string][]string{
		"a directory":           {dir},
		"a file and a folder":   {filepath.Join(dir, "kube-system"), filepath.Join(dir, "nodes.json")},
		"the same things twice": {dir, "-", filepath.Join(dir, "nodes.json"), "-"},
	} {
		got, err := Read(t.Context(), Source{Paths: paths, Stdin: strings.NewReader(sampleYAML(t))}, now)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(wantSample, describe(got.Cluster)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	for path, want := range map[string]string{
		"missing.yaml":           "no such file or directory",
		"kube-system/dns-5d8f-a": "the dump has no nodes and no pods",
		"kube-system":            "the dump has no nodes",
	} {
		path = filepath.Join(dir, path)
		if _, err := Read(t.Context(), Source{Paths: []string{path}}, now); err == nil || !strings.HasPrefix(err.Error(), path+": "+want) {
			t.Errorf("got %v, want %s: %s", err, path, want)
		}
	}
}

func TestALongListLosesNoItem(t *testing.T) {
	const pods = 1500 // More than a batch, and than several pieces.
	items := sampleObjects(t)[:2]
	pod := asJSON(sampleObjects(t)[2])
	for i := range pods {
		items = append(items, parseObject(t, strings.ReplaceAll(pod, "dns-5d8f-a", fmt.Sprint("dns-", i))))
	}
	for _, text := range []string{asYAML(listOf(items)), asJSON(listOf(items)), joined(typedLists(items), asYAML, "---\n")} {
		if got, err := readText(t, text); err != nil || got.Cluster.Pods.Len() != pods {
			t.Fatalf("want %d pods, got error %v", pods, err)
		}
		broken := strings.Replace(text, "dns-1400", "dns-1400\"\": {", 1)
		before, _, _ := strings.Cut(text, "dns-1400")
		line := strings.Count(before, "\n") + 1
		if _, err := readText(t, broken); err == nil || !regexp.MustCompile(fmt.Sprintf(`line (%d|%d):`, line, line-1)).MatchString(err.Error()) {
			t.Errorf("got %v, want an error at line %d", err, line)
		}
	}
}

func TestOnlyKindsThatWereDumpedArePresent(t *testing.T) {
	got, err := readText(t, joined(sampleObjects(t)[:4], asJSON, "")+`{"kind":"LimitRangeList","apiVersion":"v1","items":[]}`)
	if err != nil {
		t.Fatal(err)
	}
	present := slices.DeleteFunc(slices.Clone(cluster.Kinds), func(kind *cluster.Kind) bool { return !got.Cluster.Has(kind) })
	if !slices.Equal(present, []*cluster.Kind{cluster.Nodes, cluster.Pods, cluster.LimitRanges}) {
		t.Errorf("got %v, want nodes, pods and limit ranges", present)
	}
}

func TestTheJournalIsTheConfigMapInTheLockNamespace(t *testing.T) {
	configMap := func(namespace, name string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {from: %[1]s/%[2]s}}\n", namespace, name)
	}
	got, err := readText(t, sampleYAML(t)+configMap("kube-system", "respread")+configMap("kube-system", "dns")+configMap("other", "respread"))
	if err != nil || got.Journal.Data["from"] != "kube-system/respread" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTheTimeAtWhichADumpIsJudged(t *testing.T) {
	at := func(clock string) time.Time {
		parsed, err := time.Parse(time.RFC3339, "2026-03-01T"+clock+"Z")
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	lease := func(created, renewed string) string {
		return fmt.Sprintf("---\n{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: l, creationTimestamp: 2026-03-01T%sZ}, "+
			"spec: {renewTime: 2026-03-01T%s.000000Z}}", created, renewed)
	}
	for name, tc := range map[string]struct {
		more      string
		now, want time.Time
	}{
		"the last renewal of a Lease":          {lease("09:00:00", "12:01:00"), now, at("12:01:00")},
		"a heartbeat after the last renewal":   {lease("09:00:00", "11:00:00"), now, at("12:00:00")},
		"a Lease never renewed is no clock":    {lease("12:01:00", "12:01:00"), now, at("12:06:00")},
		"five minutes after the newest stamp":  {"", now, at("12:05:00")},
		"now, for a fresh dump":                {"", at("12:02:00"), at("12:02:00")},
		"the newest change, if our clock lags": {"", at("08:00:00"), at("10:00:05")},
	} {
		got, err := Read(t.Context(), Source{Paths: []string{"-"}, Stdin: strings.NewReader(sampleYAML(t) + tc.more)}, tc.now)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !got.Taken.Equal(tc.want) {
			t.Errorf("%s: got %v, want %v", name, got.Taken, tc.want)
		}
	}
}

func TestReadStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, text := range []string{sampleYAML(t), asJSON(listOf(sampleObjects(t)))} {
		if _, err := Read(ctx, Source{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, now); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want it cancelled", err)
		}
	}
}
