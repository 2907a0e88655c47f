package reason

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func codesIn(t *testing.T, path, pattern string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var codes []string
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		codes = append(codes, string(match[1]))
	}
	if len(codes) == 0 {
		t.Fatalf("%s has no codes", path)
	}
	slices.Sort(codes)
	return codes
}

func TestTheDocsListEveryCodeOnce(t *testing.T) {
	inCode := codesIn(t, "reason.go", `Code = "(.+)"`)
	inDocs := codesIn(t, "../../docs/reference/reasons.md", "(?m)^\\| `(.+?)` \\| .+ \\| .+ \\|\r?$")
	if diff := cmp.Diff(inCode, inDocs); diff != "" {
		t.Errorf("reason codes (-code +docs):\n%s", diff)
	}
}
