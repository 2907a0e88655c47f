package dump

import (
	"errors"
	"math/rand"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
)

// newFiller returns what gives every field of an object a value.
func newFiller() *randfill.Filler {
	return fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), serializer.NewCodecFactory(runtime.NewScheme())).NilChance(0).NumElements(1, 1).
		Funcs(func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31()) })
}

var everyField = json.JoinOptions(lenient, json.WithUnmarshalers(scalars))

// This fails when a record comes to hold a field that is passed over.
func TestUnreadFieldsChangeNoRecord(t *testing.T) {
	filler := newFiller()
	for _, kind := range cluster.AllKinds {
		filled := kind.New()
		filler.Fill(filled)
		text := []byte(asJSON(filled))
		whole, slim := kind.New(), kind.New()
		if err := errors.Join(json.Unmarshal(text, whole, everyField), unmarshal(text, slim)); err != nil {
			t.Fatalf("%s: %v", kind.Name, err)
		}
		var store cluster.Store
		store.Put(whole)
		if changed := store.Put(slim); changed {
			t.Errorf("the record of a %s depends on a field that is not decoded", kind.Name)
		}
	}
}

func TestAFaultInAnUnreadFieldIsNoError(t *testing.T) {
	const fields = "    phase: Running\n    podIPs: HIDDEN\n    containerStatuses: [{name: dns, state: {running: {startedAt: HIDDEN}}}]\n"
	text := strings.ReplaceAll(sampleYAML(t), "    phase: Running\n", fields)
	text = strings.ReplaceAll(text, "    uid: n1\n", "    uid: n1\n    managedFields: [{time: HIDDEN}]\n")
	got, err := readText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wantSample, describe(got.Cluster)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// The API's types are tagged for encoding/json, which is not the decoder used here.
func TestEveryFieldSurvivesJSONAndYAML(t *testing.T) {
	filler := newFiller()
	for _, kind := range cluster.AllKinds {
		want := kind.New()
		filler.Fill(want)
		converted := piece{text: []byte(asYAML(want))}
		if err := converted.parse(quirks{}); err != nil {
			t.Fatal(err)
		}
		for _, text := range [][]byte{[]byte(asJSON(want)), converted.values[0].text} {
			got := kind.New()
			if err := json.Unmarshal(text, got, everyField); err != nil {
				t.Fatalf("%s: %v", kind.Name, err)
			}
			if diff := cmp.Diff(asJSON(want), asJSON(got)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", kind.Name, diff)
			}
		}
	}
}

func TestKindsAreToldApartByGroup(t *testing.T) {
	namesake := cluster.KindOf(owner.Parse("asts"))
	for apiVersion, want := range map[string]*cluster.Kind{
		"apps/v1": cluster.StatefulSets, "": cluster.StatefulSets, "apps.kruise.io/v1beta1": namesake, "example.org/v1": nil, "v1": nil,
	} {
		if got := kindOf(header{apiVersion, "StatefulSet"}); got != want {
			t.Errorf("%q: got %v, want %v", apiVersion, got, want)
		}
	}
}

func TestRespeltTimes(t *testing.T) {
	want := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	for _, text := range []string{"2026-03-01T10:00:00Z", "2026-03-01 10:00:00+00:00", "2026-03-01T11:00:00.000+0100"} {
		var got metav1.MicroTime
		if err := json.Unmarshal([]byte(`"`+text+`"`), &got, objectOptions); err != nil || !got.Time.Equal(want) {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"null", `"null"`} {
		var got metav1.Time
		if err := json.Unmarshal([]byte(text), &got, objectOptions); err != nil || !got.IsZero() {
			t.Errorf("%s: got %v, %v; want no time", text, got, err)
		}
	}
	for _, text := range []string{`"2026-03-01 10:00:00"`, "7", "{}"} {
		if err := json.Unmarshal([]byte(text), new(metav1.Time), objectOptions); err == nil {
			t.Errorf("%s was taken for a time", text)
		}
	}
}

func TestYAMLScalarsBecomeJSON(t *testing.T) {
	p := piece{text: []byte(`[True, 0644, 1_000, 1.5, no, ~, "1", 2026-03-01, &x a, *x, {1: 2}, {<<: {a: b}}]`)}
	const want = `[true,420,1000,1.5,"no",null,"1","2026-03-01","a","a",{"1":2},{"a":"b"}]`
	if err := p.parse(quirks{}); err != nil || string(p.values[0].text) != want {
		t.Errorf("got %v, %v; want %s", p.values, err, want)
	}
}
