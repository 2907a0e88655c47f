package dump

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
)

func TestBadInputIsRefusedWithItsPosition(t *testing.T) {
	items := sampleObjects(t)
	const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","namespace":"a"},"status":{"phase":"Running"},`
	page := func(next string) string {
		return `{"kind":"PodList","apiVersion":"v1","metadata":{"continue":"` + next + `"},"items":[]}` + "\n"
	}
	laughs := "a: &a " + strings.Repeat("x", 1000) + "\n"
	for _, pair := range []string{"ba", "cb", "dc", "ed", "fe", "gf", "hg"} {
		laughs += pair[:1] + ": &" + pair[:1] + " [" + strings.Repeat("*"+pair[1:]+",", 20) + "]\n"
	}
	for name, tc := range map[string]struct{ text, want string }{
		"nothing":                 {"", "it is empty"},
		"only comments":           {"# hello\n---\n", "it is empty"},
		"no nodes":                {asJSON(listOf(items[2:])), "the dump has no nodes,"},
		"no pods":                 {asYAML(listOf(items[:2])) + "---\n" + page(""), "the dump has no pods,"},
		"an empty List":           {asYAML(listOf([]object{})), "the dump has no nodes and no pods"},
		"a table":                 {"NAME   READY\ndns    1/1\n", "line 1: this is not a Kubernetes object"},
		"other JSON":              {"\n{\"name\": 1}", "line 2: this is not a Kubernetes object"},
		"an item of no kind":      {"kind: List\nitems:\n- metadata: {name: a}\n", "line 3: this is not a Kubernetes object"},
		"a manifest":              {"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 2}\n", "line 1: Deployment web: this is a plain manifest"},
		"a zip file":              {"PK\x03\x04", "a zip archive cannot be read as a stream"},
		"a part of a tar file":    {gzipped(strings.Repeat("\x00", 257) + "ustar\x00"), "the archive is damaged or cut short"},
		"an xz file":              {xzMark, "it is compressed with xz"},
		"broken JSON":             {"{\"items\": [\n{},\n{\"a\":\n?}]}", "line 4: invalid JSON within /items/1: invalid character '?'"},
		"broken YAML":             {"kind: List\nitems:\n- a: 1\n  b: c: d\n", "line 4: invalid YAML"},
		"UTF-16 without a mark":   {"a\x00:\x00", "line 1: invalid YAML, or cut short: control characters"},
		"YAML lists run together": {"items:\n- kind: X\nkind: List\nitems:\n- kind: Y\nkind: List\n", `line 3: the key "kind" is repeated`},
		"items that are no list":  {`{"kind":"PodList","items":7}`, `line 1: the value at "/items" is of the wrong type`},
		"in a list in a list":     {"[\n{\"kind\":\"List\",\"items\":[\n{}]}]", "line 3: this is not a Kubernetes object"},
		"the wrong type":          {"\n\n" + pod + `"spec":{"priority":"high"}}`, `line 3: Pod a/p: the value at "/spec/priority" is of the wrong type`},
		"a huge exponent":         {pod + `"spec":{"overhead":{"cpu":"1e-999999999"}}}`, `line 1: Pod a/p: invalid value at "/spec/overhead/cpu"`},
		"a missing page":          {`{"kind":"X"}` + "\n" + page("more"), "line 2: the dump is cut short: it lacks the last page of pods"},
		"cut within a log":        {page("") + containerLog[:100], "line 3: the dump is cut short"},
		"cut before a kind":       {"kind: X\n---\napiVersion: v1\n", "line 3: the dump is cut short"},
		"cut before status":       {strings.Split(asYAML(items[4]), "status:")[0], "line 1: Deployment kube-system/dns: the dump is cut short"},
		"deep JSON":               {strings.Repeat(`{"a":`, maxDepth+2), "line 1: invalid JSON: exceeded max depth"},
		"deep YAML":               {"a: " + strings.Repeat("[", maxDepth+2), "line 1: invalid YAML, or cut short: exceeded max depth"},
		"deep lists":              {strings.Repeat(`{"kind":"List","items":[`, 20) + strings.Repeat("]}", 20), "line 1: lists are nested deeper"},
		"an alias of itself":      {"a: &a [*a]\n", "line 1: its YAML aliases repeat"},
		"aliases of a long text":  {"a: &a " + strings.Repeat("x", 1<<19) + "\nb: [" + strings.Repeat("*a,", 1<<17) + "]", "line 1: its YAML aliases repeat"},
		"aliases of aliases":      {laughs, "line 1: its YAML aliases repeat"},
	} {
		if _, err := readText(t, tc.text); err == nil || !strings.HasPrefix(err.Error(), "standard input: "+tc.want) {
			t.Errorf("%s: got %v, want %s", name, err, tc.want)
		}
	}
}

func TestObjectsThatCostMoreThanTheirSizeAreRefused(t *testing.T) {
	jsonPod := func(container string, n int) string {
		return `{"kind":"Pod","metadata":{"name":"p"},"status":{"phase":"Running"},"spec":{"containers":[` + strings.Repeat(container+",", n) + "{}]}}"
	}
	const yamlPod = "kind: Pod\nmetadata: {name: p}\nstatus: {phase: Running}\nspec:\n  containers:\n"
	var keys strings.Builder
	for i := range maxYAMLKeys + 1 {
		fmt.Fprintf(&keys, "k%d: v\n", i)
	}
	for name, text := range map[string]string{
		"empty containers":     jsonPod("{}", 5<<20),
		"null containers":      jsonPod("null", maxTokens),
		"in a list in a list":  `[{"kind":"List","items":[` + jsonPod("{}", maxTokens) + "]}]",
		"in YAML's flow style": "---\n" + jsonPod("{}", 5<<20),
		"in a little YAML":     yamlPod + strings.Repeat("  - {}\n", maxTokens/2),
		"keys":                 keys.String(),
	} {
		if _, err := readText(t, text); !errors.Is(err, errTooManyValues) {
			t.Errorf("%s: got %v, want %v", name, err, errTooManyValues)
		}
	}
	for name, text := range map[string]string{
		"thousands of variables": jsonPod(`{"env":[`+strings.Repeat(`{"name":"A","value":"b"},`, 20_000)+"{}]}", 1),
		"commas in a string":     jsonPod(`{"args":["`+strings.Repeat("{},", maxTokens)+`"]}`, 1),
	} {
		if _, err := readText(t, sampleYAML(t)+"---\n"+text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAListCutAnywhereIsAnError(t *testing.T) {
	all := forms(t)
	yamlList := all["YAML List"]
	for name, text := range map[string]string{
		"JSON": strings.TrimSpace(all["JSON List"]),
		"YAML": yamlList[:strings.Index(yamlList, "kind: List")+len("kind: List")], // What follows holds no item.
		"gzip": gzipped(all["JSON documents"]),
	} {
		for end := 2; end < len(text); end++ {
			_, err := readText(t, text[:end])
			if err == nil || !positioned.MatchString(err.Error()) {
				t.Fatalf("%s cut after %q: got %v, want an error with a line", name, text[max(end-40, 0):end], err)
			}
		}
	}
}

var positioned = regexp.MustCompile(`^standard input: line \d+: `)

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(len(p)/len(e), 1))), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		start string
		rest  endless
		want  error
	}{
		"one line":      {"a: ", "b", errObjectTooLarge},
		"one document":  {"a:\n", "- b\n", errObjectTooLarge},
		"one item":      {"items:\n- a:\n", "  - b\n", errObjectTooLarge},
		"a JSON string": {`{"items":["`, "b", errObjectTooLarge},
		"JSON fields":   {`{"a":1`, `,"a":"bbbbbbbbbbbbbbbbbbbbbbbbb"`, errObjectTooLarge},
		"a log":         {containerLog[:69], "line\n", errDumpTooLarge},
	} {
		r := newReader(Source{Stdin: io.MultiReader(strings.NewReader(tc.start), tc.rest)})
		r.textLeft = 2 * maxObjectBytes
		if err := r.readPath(t.Context(), stdinPath); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range forms(f) {
		f.Add([]byte(text))
	}
	f.Add([]byte(gzipped(sampleYAML(f))))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := readText(t, string(text))
		switch {
		case err != nil && !strings.HasPrefix(err.Error(), "standard input: "):
			t.Fatalf("the error does not name its file: %v", err)
		case err == nil && len(got.Cluster.Hosts) == 0:
			t.Fatal("a dump without nodes was accepted")
		}
	})
}
