package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

var (
	repository = os.DirFS("..")

	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, page := range pages(t) {
		for _, target := range brokenLinks(t, repository, page) {
			t.Errorf("%s: the link to %s is broken", page, target)
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	listed := relativeLinks(t, repository, "docs/README.md")
	for _, page := range pages(t) {
		name, isInManual := strings.CutPrefix(page, "docs/")
		if isInManual && name != "README.md" && !slices.Contains(listed, name) {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"other.md": {Data: []byte("# A node's `health`\n```sh\n# A comment\n```\n")},
		"sub/page.md": {Data: []byte("# Here\n" +
			"[good](#here) [`good`](../other.md#a-nodes-health) [external](https://example.com/x) `[code](x)`\n" +
			"![bad](gone.png) [bad](other.md) [bad](#there) [bad](../other.md#a-comment)\n")},
	}
	want := []string{"gone.png", "other.md", "#there", "../other.md#a-comment"}
	if diff := cmp.Diff(want, brokenLinks(t, files, "sub/page.md")); diff != "" {
		t.Error(diff)
	}
}

// pages lists the repository's Markdown files, apart from test data and what the build writes.
func pages(t *testing.T) []string {
	t.Helper()
	var found []string
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if path.Ext(name) == ".md" {
			found = append(found, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(found, "README.md") {
		t.Fatalf("README.md is not among the pages %v", found)
	}
	return found
}

func brokenLinks(t *testing.T, files fs.FS, page string) []string {
	t.Helper()
	var broken []string
	for _, target := range relativeLinks(t, files, page) {
		relativePath, anchor, hasAnchor := strings.Cut(target, "#")
		file := page
		if relativePath != "" {
			file = path.Join(path.Dir(page), relativePath)
		}
		_, err := fs.Stat(files, file)
		if err != nil || (hasAnchor && !slices.Contains(anchors(t, files, file), anchor)) {
			broken = append(broken, target)
		}
	}
	return broken
}

func relativeLinks(t *testing.T, files fs.FS, page string) []string {
	t.Helper()
	prose := codeSpan.ReplaceAllString(readWithoutCodeBlocks(t, files, page), "")
	var targets []string
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, files fs.FS, page string) []string {
	t.Helper()
	var names []string
	for _, match := range heading.FindAllStringSubmatch(readWithoutCodeBlocks(t, files, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func readWithoutCodeBlocks(t *testing.T, files fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(files, page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}
