package dump

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// bundles is what the reader remembers of folders and archives. Unlike a file that the user names,
// these hold much that is no part of the cluster, which is skipped and counted.
type bundles struct {
	// wereRead is false for a dump of named files only.
	wereRead bool
	layout   layout
	skipped  skipped
	// possibleManifests wait for settleManifests.
	possibleManifests []queued
	// hasStoredObjects is true once an object was read that an API server had stored.
	hasStoredObjects bool
}

type skipped struct {
	// otherFiles are logs and the like, and otherData are JSON or YAML files with no Kubernetes object.
	otherFiles, otherData int
	otherKinds, manifests int
	unreadableFiles       int
	firstUnreadable       error
}

// readMember reads one file of a bundle. A fault in it is an error only if the file may hold a needed object.
func (r *reader) readMember(ctx context.Context, m member) error {
	r.file = file{name: m.name, inBundle: true}
	r.bundles.wereRead = true
	if !m.isRegular || !isDataFile(path.Base(m.path)) {
		r.bundles.skipped.otherFiles++
		return ctx.Err()
	}
	r.file.quirks = r.bundles.layout.observe(m.path)
	opened, err := m.open()
	if err != nil {
		return err
	}
	defer opened.Close()
	in, err := gunzipped(opened)
	if err != nil {
		return err
	}
	err = r.readText(ctx, in)
	switch {
	case err == nil && !r.file.hasObjects:
		r.bundles.skipped.otherData++
	case err != nil && (endsAllReading(err) || r.file.mayBeNeeded()):
		return err
	case err != nil:
		r.bundles.skipped.addUnreadable(r.nameFile(err))
	}
	return nil
}

func isDataFile(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), ".gz")
	return !isHidden(name) && slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(name))
}

// isHidden is true of the files that archivers add, and of folders such as .git.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

var (
	// In YAML, a kind that is indented further is that of an owner or of an event's subject.
	firstKind = regexp.MustCompile(`(?m)(?:^(?:- |  )?kind: "?|"kind":\s*")(\w+)`)
	// The items of a typed list need not have a kind, and with sorted keys the list's own comes after them all.
	bareListStart = regexp.MustCompile(`"?apiVersion"?:\s*"?[\w./]+"?,?\s*"?items"?:[\s\[{"-]*metadata`)
)

// mayBeNeeded judges a file that could not be read to its end. If not one object
// could be read, the start of its text has to show what it was meant to hold.
func (f *file) mayBeNeeded() bool {
	if f.hasObjects {
		return f.isNeeded
	}
	if f.quirks.bareItems != nil || bareListStart.Match(f.start) {
		return true
	}
	match := firstKind.FindSubmatch(f.start)
	if match == nil {
		return false
	}
	h := header{Kind: string(match[1])}
	return h.Kind == mixedList || kindOf(h.ofItems()) != nil
}

// skipOtherData takes JSON or YAML that is no Kubernetes object.
func (r *reader) skipOtherData(line int) error {
	if r.file.inBundle {
		return nil
	}
	return errorAt(line, errNotAnObject)
}

// settleManifests decides on the objects in bundles that show no trace of an API server. Beside objects that
// do, they are manifests which a tool copied from a disk. In a dump that was written by hand, they are part of it.
func (r *reader) settleManifests() {
	isReal := r.bundles.hasStoredObjects
	for _, q := range r.bundles.possibleManifests {
		if isReal || q.checkWhole() != nil {
			r.bundles.skipped.manifests++
		} else {
			r.put(q)
		}
	}
}

func (s *skipped) addUnreadable(err error) {
	if s.unreadableFiles == 0 {
		s.firstUnreadable = err
	}
	s.unreadableFiles++
}

func (s *skipped) notes() []string {
	var counts []string
	add := func(what string, count int) {
		if count > 0 {
			counts = append(counts, fmt.Sprintf("%s (%d)", what, count))
		}
	}
	add("logs and other files", s.otherFiles)
	add("JSON or YAML files with no Kubernetes object", s.otherData)
	add("files that cannot be read and show no needed kind", s.unreadableFiles)
	add("objects of kinds that are not needed", s.otherKinds)
	add("plain manifests", s.manifests)

	var notes []string
	if len(counts) > 0 {
		notes = append(notes, "Skipped in the bundle: "+strings.Join(counts, ", ")+".")
	}
	if s.firstUnreadable != nil {
		notes = append(notes, fmt.Sprintf("The first file that cannot be read is %v.", s.firstUnreadable))
	}
	return notes
}
