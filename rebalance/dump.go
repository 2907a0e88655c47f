package rebalance

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/respread/respread/rebalance/internal/dump"
	"github.com/respread/respread/state"
)

// ReadDump is Load for what kubectl or a support tool wrote of a cluster. A path is a file,
// an archive, a directory, or "-" for stdin. The notes say at what time the dump is judged,
// what was skipped, and what goes unchecked because of what it lacks.
func ReadDump(
	ctx context.Context, paths []string, stdin io.Reader, lockNamespace string, progress func(objects int),
) (snapshot *Snapshot, notes []string, err error) {
	source := dump.Source{Paths: paths, Stdin: stdin, LockNamespace: lockNamespace, Progress: progress}
	read, err := dump.Read(ctx, source, time.Now())
	if err != nil {
		return nil, nil, err
	}
	snapshot = &Snapshot{cluster: read.Cluster, now: read.Taken}
	notes = read.Notes()
	if read.Journal == nil {
		return snapshot, notes, nil
	}
	journal, err := state.DecodeJournal(read.Journal)
	if err != nil {
		return snapshot, append(notes, fmt.Sprintf("The journal in the dump was not used: %v.", err)), nil
	}
	snapshot.journal = journal
	return snapshot, notes, nil
}
