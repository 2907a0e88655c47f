package dump

import (
	"context"
	"runtime"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/respread/respread/state"
)

const (
	// batchBytes is how much JSON is gathered before all cores decode it, into up to 140 times its size.
	batchBytes = 512 << 10
	// queuedOverhead is charged for each thing in a batch, so that tiny ones fill it too.
	queuedOverhead = 1 << 10
)

// batch holds the objects that wait to be decoded.
type batch struct {
	objects []queued
	bytes   int
}

var configMapHeader = header{APIVersion: "v1", Kind: "ConfigMap"}

// addObject takes an object, and skips it if its kind does not matter.
func (r *reader) addObject(h header, v value) error {
	r.objects++
	r.file.hasObjects = true
	if r.objects > maxObjects {
		return errorAt(v.line, errTooManyObjects)
	}
	if h == configMapHeader && r.isJournal(v.text) {
		return r.keepJournal(v)
	}
	kind := kindOf(h)
	if kind == nil {
		if r.file.inBundle {
			r.bundles.skipped.otherKinds++
		}
		return nil
	}
	r.file.isNeeded = true
	r.batch.objects = append(r.batch.objects, queued{value: v, kind: kind})
	r.batch.bytes += len(v.text) + queuedOverhead
	if r.batch.bytes < batchBytes {
		return nil
	}
	return r.flush()
}

// flush decodes the batch, and stores its objects in the order in which they came.
func (r *reader) flush() error {
	objects := r.batch.objects
	r.batch = batch{}
	if err := inParallel(objects, (*queued).decode); err != nil {
		return err
	}
	for _, q := range objects {
		if r.file.inBundle && q.mayBeManifest() {
			r.bundles.possibleManifests = append(r.bundles.possibleManifests, q)
			continue
		}
		if err := q.checkWhole(); err != nil {
			return q.locate(err)
		}
		r.put(q)
	}
	if r.Progress != nil {
		r.Progress(r.objects)
	}
	return nil
}

func (r *reader) put(q queued) {
	r.seen[q.kind] = true
	if wasStored(q.object) {
		r.bundles.hasStoredObjects = true
	}
	r.clock.observe(q.object)
	r.store.Put(q.object)
}

// isJournal reads only a ConfigMap's name, since a fault in any other is none of respread's business.
func (r *reader) isJournal(text []byte) bool {
	var configMap struct {
		Metadata struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
	}
	_ = unmarshalLeniently(text, &configMap) // What has no name is not the journal.
	return configMap.Metadata.Name == state.Name && configMap.Metadata.Namespace == r.LockNamespace
}

func (r *reader) keepJournal(v value) error {
	r.file.isNeeded = true
	r.journal = &corev1.ConfigMap{}
	if err := unmarshal(v.text, r.journal); err != nil {
		return errorAt(v.line, err)
	}
	return nil
}

// inParallel works on every item, and returns the error of the first that fails.
func inParallel[T any](items []T, work func(*T) error) error {
	errs := make([]error, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) {
		errs[i] = work(&items[i])
	})
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
