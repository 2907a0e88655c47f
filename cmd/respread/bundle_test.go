package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestABundleGivesTheFindingsOfTheCleanDump(t *testing.T) {
	isolate(t)
	clean := smallDump()
	quotedNulls := strings.ReplaceAll(clean.String(), "template: {metadata: {", `template: {metadata: {creationTimestamp: "null", `)
	bundle := fstest.MapFS{
		"bundle/resources/cluster.yaml": {Data: []byte(quotedNulls)},
		"bundle/resources/events.json":  {Data: []byte(`{"apiVersion":"v1","kind":"EventList","items":[{"reason":"Pulled"}]}`)},
		"bundle/version.json":           {Data: []byte(`{"major":"1","minor":"34"}`)},
		"bundle/logs/coredns.log":       {Data: []byte("started\n")},
	}

	dir := t.TempDir()
	tarFile, tarErr := os.Create(filepath.Join(dir, "bundle.tar.gz"))
	zipFile, zipErr := os.Create(filepath.Join(dir, "bundle.zip"))
	if err := errors.Join(tarErr, zipErr, os.CopyFS(dir, bundle)); err != nil {
		t.Fatal(err)
	}
	gzipper := gzip.NewWriter(tarFile)
	tarWriter, zipWriter := tar.NewWriter(gzipper), zip.NewWriter(zipFile)
	if err := errors.Join(
		tarWriter.AddFS(bundle), tarWriter.Close(), gzipper.Close(), tarFile.Close(),
		zipWriter.AddFS(bundle), zipWriter.Close(), zipFile.Close(),
	); err != nil {
		t.Fatal(err)
	}

	findings := func(path, wantNote string) []json.RawMessage {
		var report struct{ Findings []json.RawMessage }
		out := invoke(t, "audit", "--all", "-o", "json", "-f", path).want(t, 0, wantNote).out
		if err := json.Unmarshal([]byte(out), &report); err != nil || len(report.Findings) == 0 {
			t.Fatalf("%s: got no findings, and the error %v", path, err)
		}
		return report.Findings
	}
	want := findings(clean.file(t), "")
	const note = "Skipped in the bundle: logs and other files (1), JSON or YAML files with no Kubernetes object (1), objects of kinds that are not needed (1)."
	for _, name := range []string{"bundle", "bundle.tar.gz", "bundle.zip"} {
		if diff := cmp.Diff(want, findings(filepath.Join(dir, name), note)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
