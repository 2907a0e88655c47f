package state

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// oneConfigMap keeps a ConfigMap with the API server's compare-and-swap rules.
type oneConfigMap struct {
	corev1client.ConfigMapInterface
	mutex  sync.Mutex
	stored *corev1.ConfigMap
	writes int
}

func (c *oneConfigMap) ConfigMaps(string) corev1client.ConfigMapInterface { return c }

func (c *oneConfigMap) Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.stored == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), Name)
	}
	return c.stored.DeepCopy(), nil
}

func (c *oneConfigMap) Create(_ context.Context, next *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.stored != nil {
		return nil, apierrors.NewAlreadyExists(corev1.Resource("configmaps"), Name)
	}
	return c.put(next), nil
}

func (c *oneConfigMap) Update(_ context.Context, next *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if next.ResourceVersion != c.stored.ResourceVersion {
		return nil, apierrors.NewConflict(corev1.Resource("configmaps"), Name, errors.New("stale"))
	}
	return c.put(next), nil
}

func (c *oneConfigMap) put(next *corev1.ConfigMap) *corev1.ConfigMap {
	c.writes++
	c.stored = next.DeepCopy()
	c.stored.ResourceVersion = strconv.Itoa(c.writes)
	return c.stored.DeepCopy()
}

func journalConfigMap(text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{"journal": text}}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

const goldenJournal = "testdata/journal-format-1.json"

// rewrite returns the fields of a stored journal, and those that this release writes after reading it.
func rewrite(t *testing.T, path string) (stored, rewritten map[string]any) {
	t.Helper()
	text := readFile(t, path)
	journal, err := DecodeJournal(journalConfigMap(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	again, err := encodeJournal(journal)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(json.Unmarshal(text, &stored), json.Unmarshal([]byte(again), &rewritten)); err != nil {
		t.Fatal(err)
	}
	return stored, rewritten
}

func TestJournalOfFormat1LosesNoField(t *testing.T) {
	want, got := rewrite(t, goldenJournal)
	want["format"], want["halts"], want["suspensions"] = 2.0, []any{want["halt"]}, []any{want["suspension"]}
	delete(want, "halt")
	delete(want, "suspension")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestJournalOfFormat2LosesNoField(t *testing.T) {
	want, got := rewrite(t, "testdata/journal-format-2.json")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEarlierHaltsOfFormat1KeepTheirOrder(t *testing.T) {
	halt := func(name string) string {
		return `{"workload":{"kind":"Deployment","namespace":"shop","name":"` + name + `"}}`
	}
	journal, err := DecodeJournal(journalConfigMap(`{"format":1,"halt":` + halt("latest") + `,"earlierHalts":[` + halt("earlier") + `]}`))
	if err != nil || len(journal.Halts) != 2 || journal.Halts[0].Workload.Name != "latest" || journal.Halts[1].Workload.Name != "earlier" {
		t.Errorf("got %+v and %v", journal.Halts, err)
	}
}

func TestAnUnknownNameIsFromANewerRelease(t *testing.T) {
	golden := string(readFile(t, goldenJournal))
	for old, edit := range map[string]string{`"surge"`: `"delete"`, `"planned"`: `"begun"`, `"spread"`: `"fine"`} {
		_, err := DecodeJournal(journalConfigMap(strings.Replace(golden, old, edit, 1)))
		if !errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrDamaged) {
			t.Errorf("with %s for %s: got %v, want ErrNewerFormat", edit, old, err)
		}
	}
}

func TestHandEditsAreDamage(t *testing.T) {
	golden := string(readFile(t, goldenJournal))
	for old, edit := range map[string]string{
		`"format": 1,`:           ``,
		`"leader"`:               `leader`,
		`"failures": 2`:          `"failures": -2`,
		`"holdCount": 3`:         `"holdCount": "3"`,
		`"surge"`:                `""`,
		`"uid-2"`:                `""`,
		`"coredns-2"`:            `"../x"`,
		`["n1", "n2"]`:           `[""]`,
		`"k8s-app=kube-dns"`:     `"a in ("`,
		`"graceSeconds": 30`:     `"graceSeconds": -1`,
		`"namespace": "web"`:     `"namespace": ""`,
		`"2026-03-02T07:10:00Z"`: `"2026-03-02T07:10:00+24:00"`,
	} {
		if _, err := DecodeJournal(journalConfigMap(strings.Replace(golden, old, edit, 1))); !errors.Is(err, ErrDamaged) {
			t.Errorf("with %s for %s: got %v, want ErrDamaged", edit, old, err)
		}
	}
}

func TestUpdateStartsAgainAfterARace(t *testing.T) {
	for name, stored := range map[string]*corev1.ConfigMap{"create": nil, "update": journalConfigMap(`{"format":1}`)} {
		t.Run(name, func(t *testing.T) {
			store := NewJournalStore(&oneConfigMap{stored: stored}, "ns")
			_, err := store.Update(t.Context(), func(j *Journal, _ error) error {
				j.Leader = "slow"
				_, err := store.Update(t.Context(), func(j *Journal, _ error) error {
					j.Suspensions = []Suspension{{Reason: "quick"}}
					return nil
				})
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
			got, err := store.Read(t.Context())
			if diff := cmp.Diff(Journal{Leader: "slow", Suspensions: []Suspension{{Reason: "quick"}}}, got); err != nil || diff != "" {
				t.Error(err, diff)
			}
		})
	}
}

func TestUpdateWritesNothing(t *testing.T) {
	aborted := errors.New("aborted")
	for name, test := range map[string]struct {
		text   string
		change func(*Journal, error) error
		want   error
	}{
		"unchanged": {`{ "format": 1 }`, func(*Journal, error) error { return nil }, nil},
		"aborted":   {`{"format":1}`, func(j *Journal, _ error) error { j.Leader = "x"; return aborted }, aborted},
		"newer":     {`{"format":3,"leader":[]}`, func(j *Journal, _ error) error { j.Leader = "x"; return nil }, ErrNewerFormat},
	} {
		server := &oneConfigMap{stored: journalConfigMap(test.text)}
		if _, err := NewJournalStore(server, "ns").Update(t.Context(), test.change); !errors.Is(err, test.want) || server.writes > 0 {
			t.Errorf("%s: got %v and %d writes, want %v and none", name, err, server.writes, test.want)
		}
	}
}

func TestUpdateReportsALossAndKeepsDamagedText(t *testing.T) {
	server := &oneConfigMap{}
	lead := func(want error) {
		t.Helper()
		_, err := NewJournalStore(server, "ns").Update(t.Context(), func(j *Journal, lost error) error {
			if !errors.Is(lost, want) {
				t.Errorf("lost = %v, want %v", lost, want)
			}
			j.Leader = "a"
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	lead(ErrNoJournal)
	text := "x" + strings.Repeat("é", maxDamagedText)
	server.stored.Data["journal"] = text
	lead(ErrDamaged)
	lead(nil)
	if kept := server.stored.Data["damaged"]; kept != text[:maxDamagedText-1] || !utf8.ValidString(kept) {
		t.Errorf("kept %d bytes, want the whole characters of the first %d", len(kept), maxDamagedText)
	}
}

func FuzzDecodeJournal(f *testing.F) {
	f.Add(string(readFile(f, goldenJournal)))
	f.Add(`{"format":3}`)
	f.Fuzz(func(t *testing.T, text string) {
		server := &oneConfigMap{stored: journalConfigMap(text)}
		store := NewJournalStore(server, "ns")
		_, err := store.Update(t.Context(), func(j *Journal, _ error) error {
			j.Leader += "x"
			return nil
		})
		if errors.Is(err, ErrNewerFormat) && server.writes == 0 {
			return
		}
		if _, readErr := store.Read(t.Context()); err != nil || readErr != nil {
			t.Fatalf("update: %v; read: %v", err, readErr)
		}
	})
}
