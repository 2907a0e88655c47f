// Package dump reads a cluster from what kubectl or a support tool wrote of it. It holds
// only a few megabytes of the text at a time, however large the dump is, and writes nothing.
//
// The text passes through these steps:
//
//	files.go, archive.go  open a path, and find the files in a folder or an archive
//	bundle.go, layout.go  say which of those to skip, and what is peculiar to the tool that wrote them
//	lines.go              drops container logs, and counts lines
//	json.go, yaml.go      cut the text into documents and list items, each as JSON
//	list.go               finds the kind of each
//	batch.go, object.go   decode those of a needed kind into the store
package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Source says what to read.
type Source struct {
	// Paths are files, archives, directories, or "-" for Stdin. Of two copies of an object, the later wins.
	Paths []string
	Stdin io.Reader
	// LockNamespace is where the journal is.
	LockNamespace string
	// Progress, if set, is told now and then how many objects were read.
	Progress func(objects int)
}

// Dump is a cluster as it was when it was dumped.
type Dump struct {
	Cluster *cluster.Snapshot
	// Journal is nil if the dump does not hold it.
	Journal *corev1.ConfigMap
	// Taken is the best guess at when the dump was taken.
	Taken time.Time

	isBundle bool
	skipped  skipped
}

// reader gathers the objects of all the files of a dump.
type reader struct {
	Source
	store   cluster.Store
	journal *corev1.ConfigMap
	clock   clock

	// file is the one that is being read.
	file  file
	batch batch

	// textLeft and archivesLeft are what is left of maxDumpBytes, for the files that are read and for whole tar archives.
	textLeft, archivesLeft int64
	// objects counts those of every kind.
	objects int
	// seen holds the kinds of which there was an object.
	seen map[*cluster.Kind]bool
	// unfinished holds an error for each kind of which a page was read, or nil once the last page was.
	unfinished map[*cluster.Kind]error

	bundles bundles
}

func newReader(source Source) *reader {
	return &reader{
		Source:       source,
		store:        cluster.Store{KeepJobs: true},
		textLeft:     maxDumpBytes,
		archivesLeft: maxDumpBytes,
		seen:         map[*cluster.Kind]bool{},
		unfinished:   map[*cluster.Kind]error{},
	}
}

// Read reads a dump. An error in a file names the file and line.
func Read(ctx context.Context, source Source, now time.Time) (*Dump, error) {
	r := newReader(source)
	for i, path := range source.Paths {
		if slices.Contains(source.Paths[:i], path) {
			continue
		}
		if err := r.readPath(ctx, path); err != nil {
			return nil, r.nameFile(err)
		}
	}
	r.settleManifests()
	if err := r.checkComplete(); err != nil {
		return nil, err
	}
	r.bundles.layout.dropSamples(&r.store)
	snapshot := r.store.Snapshot()
	snapshot.FromDump = true
	snapshot.LeftOut = r.bundles.layout.leftOut(snapshot)
	return &Dump{
		Cluster:  snapshot,
		Journal:  r.journal,
		Taken:    r.clock.taken(now).UTC(),
		isBundle: r.bundles.wereRead,
		skipped:  r.bundles.skipped,
	}, nil
}

// nameFile says in which file an error occurred.
func (r *reader) nameFile(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // It would name the file twice.
	}
	return fmt.Errorf("%s: %w", r.file.name, err)
}

// notePage takes the end of a typed list, which proves that its kind was asked for even if it is empty.
func (r *reader) notePage(kind *cluster.Kind, isLast bool, line int) {
	r.file.isNeeded = true
	r.store.MarkRead(kind)
	_, hadPage := r.unfinished[kind]
	switch {
	case isLast:
		r.unfinished[kind] = nil
	case !hadPage:
		r.unfinished[kind] = r.nameFile(errorAt(line, fmt.Errorf("%w: it lacks the last page of %s", errCutShort, kind.Resource)))
	}
}

func (r *reader) checkComplete() error {
	for _, kind := range cluster.AllKinds {
		if err := r.unfinished[kind]; err != nil {
			return err
		}
	}
	var missing []string
	for _, kind := range []*cluster.Kind{cluster.Nodes, cluster.Pods} {
		if !r.seen[kind] {
			missing = append(missing, kind.Resource)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	var names []string
	for _, path := range r.Paths {
		names = append(names, displayName(path))
	}
	message := fmt.Sprintf("%s: the dump has no %s, so nothing can be judged; the least it needs is: kubectl get nodes,pods -A -o json",
		strings.Join(names, ", "), strings.Join(missing, " and no "))
	for _, note := range r.bundles.skipped.notes() {
		message += "\n" + note
	}
	return errors.New(message)
}
