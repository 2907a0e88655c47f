package config

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const referencePath = "../../../../docs/reference/configuration.md"

var update = flag.Bool("update", false, "rewrite the tables in docs/reference/configuration.md")

func readReference(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestReferenceListsEverySetting(t *testing.T) {
	const header = "| Setting | Default | Values | Meaning |\n|---|---|---|---|\n"
	got := readReference(t)
	prose := regexp.MustCompile(regexp.QuoteMeta(header)+`(\|.*\n)*`).Split(got, -1)
	scopes := []Scope{Policy, Run, Everywhere}
	if len(prose) != len(scopes)+1 {
		t.Fatalf("found %d tables of settings, want %d", len(prose)-1, len(scopes))
	}
	want := prose[0]
	for i, scope := range scopes {
		want += header
		for _, s := range new(Settings).table() {
			if s.scope == scope {
				preset := strings.ReplaceAll("`"+s.preset+"`", "``", "")
				want += fmt.Sprintf("| `%s` | %s | %s | %s. |\n", s.name, preset, s.value.allowed, s.help)
			}
		}
		want += prose[i+1]
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("run this test with -update:\n%s", diff)
	}
}

func TestReferenceExampleLoads(t *testing.T) {
	_, example, _ := strings.Cut(readReference(t), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if got := (input{file: example}).mustLoad(t).Policy.Windows; len(got) != 2 {
		t.Errorf("windows = %v, want two", got)
	}
}
