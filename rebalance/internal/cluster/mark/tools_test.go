package mark

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the table in docs/reference/other-tools.md")

func TestTheDocsListEveryConvention(t *testing.T) {
	const path, header = "../../../../docs/reference/other-tools.md", "| Meaning | Key or name | Values | Source |\n|---|---|---|---|\n"
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	table := header
	for _, convention := range Conventions {
		values := "any"
		if convention.Values != "" {
			values = "`" + strings.ReplaceAll(convention.Values, " ", "`, `") + "`"
		}
		table += fmt.Sprintf("| %s | `%s` | %s | %s |\n", convention.Means, convention.Key, values, convention.Tool)
	}
	prose := regexp.MustCompile(regexp.QuoteMeta(header)+`(\|.*\n)*`).Split(string(got), -1)
	if len(prose) != 2 {
		t.Fatalf("found %d tables, want one", len(prose)-1)
	}
	if want := prose[0] + table + prose[1]; *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("run this test with -update:\n%s", diff)
	}
}

func TestAConventionsKeyMayHaveAWildcard(t *testing.T) {
	for key, want := range map[string]bool{
		"aws-node-termination-handler/spot-itn": true, "aws-node-termination-handler": false, "karpenter.sh/disrupted": true, "karpenter.sh/disrupted-not": false,
	} {
		if got := Removal.In(map[string]string{key: ""}) == key; got != want {
			t.Errorf("%s means removal: got %t, want %t", key, got, want)
		}
	}
}
