// Package dump reads a cluster from what kubectl wrote of it. It holds only a
// few megabytes of the text at a time, however large the dump is.
package dump

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

// Source says what to read.
type Source struct {
	// Paths are files, directories, or "-" for Stdin. Of two copies of an object, the later wins.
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
}

const (
	// readBytes is how much is read at once.
	readBytes = 64 << 10
	// batchBytes is how much JSON is gathered before all cores decode it, into up to 140 times its size.
	batchBytes = 512 << 10
	// queuedOverhead is charged for each thing in a batch, so that tiny ones fill it too.
	queuedOverhead = 1 << 10
)

type reader struct {
	Source
	store   cluster.Store
	journal *corev1.ConfigMap
	clock   clock
	// budget is what is left of maxDumpBytes.
	budget int64
	// depth counts the lists around what is being read.
	depth int

	file               string
	documents, objects int
	queue              []queued
	queueBytes         int
	// seen holds the kinds of which there was an object.
	seen map[*cluster.Kind]bool
	// unfinished holds an error for each kind of which a page was read, or nil once the last page was.
	unfinished map[*cluster.Kind]error
}

// Read reads a dump. An error in a file names the file and line.
func Read(ctx context.Context, source Source, now time.Time) (*Dump, error) {
	files, err := expand(source.Paths)
	if err != nil {
		return nil, err
	}
	r := &reader{Source: source, budget: maxDumpBytes, seen: map[*cluster.Kind]bool{}, unfinished: map[*cluster.Kind]error{}}
	r.store.KeepJobs = true
	for _, path := range files {
		if err := r.readFile(ctx, path); err != nil {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err // It would name the file twice.
			}
			return nil, fmt.Errorf("%s: %w", r.file, err)
		}
	}
	if err := r.checkComplete(); err != nil {
		return nil, err
	}
	return &Dump{Cluster: r.store.Snapshot(), Journal: r.journal, Taken: r.clock.taken(now).UTC()}, nil
}

func (r *reader) readFile(ctx context.Context, path string) error {
	r.file, r.documents = displayName(path), 0
	in := r.Stdin
	if path != stdinPath {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > r.budget {
			return errDumpTooLarge
		}
		in = file
	}
	plain, err := plainText(in)
	if err != nil {
		return errorAt(1, err)
	}
	text := &lines{in: bufio.NewReaderSize(limited{ctx, plain, &r.budget}, readBytes)}
	read := r.readYAML
	if text.startsAsJSON() {
		read = r.readJSON
	}
	if err := read(text); err != nil {
		return err
	}
	if r.documents == 0 {
		return errors.New("it is empty")
	}
	return r.flush()
}

func displayName(path string) string {
	if path == stdinPath {
		return "standard input"
	}
	return path
}

// limited is a reader that stops when its context ends or its budget is spent.
type limited struct {
	ctx    context.Context
	in     io.Reader
	budget *int64
}

func (l limited) Read(p []byte) (int, error) {
	if *l.budget < 0 || l.ctx.Err() != nil {
		return 0, cmp.Or(l.ctx.Err(), errDumpTooLarge)
	}
	n, err := l.in.Read(p)
	*l.budget -= int64(n)
	return n, err
}

// enqueue takes an object, and skips it if its kind does not matter.
func (r *reader) enqueue(h header, text []byte, line int) error {
	if r.objects++; r.objects > maxObjects {
		return errorAt(line, errTooManyObjects)
	}
	if h == (header{"v1", "ConfigMap"}) {
		return r.keepIfJournal(text, line)
	}
	kind := kindOf(h)
	if kind == nil {
		return nil
	}
	r.queue = append(r.queue, queued{value: value{text, line}, kind: kind})
	if r.queueBytes += len(text) + queuedOverhead; r.queueBytes < batchBytes {
		return nil
	}
	return r.flush()
}

func (r *reader) flush() error {
	if err := inParallel(r.queue, (*queued).decode); err != nil {
		return err
	}
	for _, q := range r.queue {
		r.seen[q.kind] = true
		r.clock.observe(q.object)
		r.store.Put(q.object)
	}
	r.queue, r.queueBytes = nil, 0
	if r.Progress != nil {
		r.Progress(r.objects)
	}
	return nil
}

func (r *reader) keepIfJournal(text []byte, line int) error {
	var configMap corev1.ConfigMap
	// A fault in any other ConfigMap is none of respread's business.
	err := unmarshal(text, &configMap)
	if configMap.Name != state.Name || configMap.Namespace != r.LockNamespace {
		return nil
	}
	if err != nil {
		return errorAt(line, err)
	}
	r.journal = &configMap
	return nil
}

// notePage takes the end of a typed list, which proves that its kind was asked for even if it is empty.
func (r *reader) notePage(kind *cluster.Kind, isLast bool, line int) {
	r.store.Clear(kind, func(cluster.Key) bool { return false })
	if _, known := r.unfinished[kind]; isLast {
		r.unfinished[kind] = nil
	} else if !known {
		r.unfinished[kind] = fmt.Errorf("%s: line %d: %w: it lacks the last page of %s", r.file, line, errCutShort, kind.Resource)
	}
}

func (r *reader) checkComplete() error {
	for _, kind := range cluster.AllKinds {
		if err := r.unfinished[kind]; err != nil {
			return err
		}
	}
	var missing, names []string
	for _, kind := range []*cluster.Kind{cluster.Nodes, cluster.Pods} {
		if !r.seen[kind] {
			missing = append(missing, kind.Resource)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	for _, path := range r.Paths {
		names = append(names, displayName(path))
	}
	return fmt.Errorf("%s: the dump has no %s, so nothing can be judged; the least it needs is: kubectl get nodes,pods -A -o json",
		strings.Join(names, ", "), strings.Join(missing, " and no "))
}

// inParallel works on every item, and returns the error of the first that fails.
func inParallel[T any](items []T, work func(*T) error) error {
	errs := make([]error, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) { errs[i] = work(&items[i]) })
	return cmp.Or(errs...)
}
