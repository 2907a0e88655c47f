package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

var (
	clustersBucket = []byte("clusters")
	movesBucket    = []byte("moves")
	serverKey      = []byte("server")
	prunedKey      = []byte("pruned")
)

// History is a bbolt file of moves and suspensions. The file is open only during a call, so
// several processes can share it. A History is safe for concurrent use.
type History struct {
	Path string
	// MaxAge and MaxMoves bound each cluster's moves. Zero means no bound.
	MaxAge   time.Duration
	MaxMoves int
	// Log is warned when a damaged file is set aside. Nil means slog's default.
	Log *slog.Logger

	mutex sync.Mutex
	// written is the file as the last write left it. While it is still that, it needs no new check.
	written fs.FileInfo
}

// Cluster tells one cluster's moves from another's.
type Cluster struct {
	// ID is the UID of the namespace kube-system.
	ID string `json:"id"`
	// Server is the address at which the cluster was last reached.
	Server string `json:"server"`
}

// Record stores moves durably, then prunes the cluster's oldest. Of two copies
// of a move, it keeps an ended one, else the one with more steps; a move that
// was pruned does not come back. With no moves it proves the file writable.
//
// It creates the file and its directory if need be, and sets a damaged file
// aside. A file of a newer format, or that is no history, is left untouched.
func (h *History) Record(cluster Cluster, moves ...Move) error {
	if cluster.ID == "" {
		return errors.New("record a move: the cluster has no ID")
	}
	for i := range moves {
		if err := moves[i].check(); err != nil {
			return fmt.Errorf("record a move: %w", err)
		}
	}
	return h.update(func(tx *bolt.Tx) error { return h.write(tx, cluster, moves) })
}

// update runs a write on a sound file, which is a new one if the old one is damaged.
func (h *History) update(write func(*bolt.Tx) error) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	file := historyFile(h.Path)
	found, _ := file.stat() // check reports the same error
	var err error
	if !isUnchanged(h.written, found) {
		err = file.check()
	}
	h.written = nil
	if err == nil {
		err = file.update(write)
	}
	if errors.Is(err, ErrDamaged) {
		err = file.setAside(found, err, cmp.Or(h.Log, slog.Default()))
		if err == nil {
			err = file.update(write)
		}
	}
	if err != nil {
		return fmt.Errorf("history file %s: %w", h.Path, err)
	}
	h.written, _ = file.stat() // without it, the next write checks again
	return nil
}

// Read returns each cluster's moves, oldest first. It never creates or changes
// a file. Its error is fs.ErrNotExist if there is none, and may be ErrDamaged or ErrNewerFormat.
func (h *History) Read() (map[Cluster][]Move, error) {
	all := map[Cluster][]Move{}
	err := h.view(func(tx *bolt.Tx) error {
		return eachCluster(tx, func(cluster Cluster, moves *bolt.Bucket) error {
			all[cluster] = nil
			return eachMove(moves, func(move Move) { all[cluster] = append(all[cluster], move) })
		})
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (h *History) view(read func(*bolt.Tx) error) error {
	err := historyFile(h.Path).view(read)
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		err = pathError.Err // the path is named below
	}
	if err != nil {
		return fmt.Errorf("history file %s: %w", h.Path, err)
	}
	return nil
}

func eachCluster(tx *bolt.Tx, visit func(Cluster, *bolt.Bucket) error) error {
	clusters := tx.Bucket(clustersBucket)
	if clusters == nil {
		return nil
	}
	return clusters.ForEach(func(id, _ []byte) error {
		bucket := clusters.Bucket(id)
		if bucket == nil || bucket.Bucket(movesBucket) == nil {
			return damaged(fmt.Errorf("cluster %.60q has no bucket of moves", id))
		}
		return visit(Cluster{ID: string(id), Server: string(bucket.Get(serverKey))}, bucket.Bucket(movesBucket))
	})
}

func eachMove(moves *bolt.Bucket, visit func(Move)) error {
	return moves.ForEach(func(id, record []byte) error {
		move, err := decodeMove(id, record)
		if err == nil {
			visit(move)
		}
		return err
	})
}

func decodeMove(id, record []byte) (Move, error) {
	var move Move
	err := json.Unmarshal(record, &move)
	if err == nil {
		err = move.check()
	}
	if err != nil {
		return Move{}, damaged(fmt.Errorf("move %.60q: %w", id, err))
	}
	if move.ID != string(id) {
		return Move{}, damaged(fmt.Errorf("move %.60q is filed under %.60q", move.ID, id))
	}
	return move, nil
}

// createClusterBucket returns a cluster's bucket, which then has its address and a bucket of moves.
func createClusterBucket(tx *bolt.Tx, cluster Cluster) (*bolt.Bucket, error) {
	clusters, err := tx.CreateBucketIfNotExists(clustersBucket)
	if err != nil {
		return nil, err
	}
	bucket, err := clusters.CreateBucketIfNotExists([]byte(cluster.ID))
	if err != nil {
		return nil, err
	}
	if _, err := bucket.CreateBucketIfNotExists(movesBucket); err != nil {
		return nil, err
	}
	return bucket, bucket.Put(serverKey, []byte(cluster.Server))
}

func (h *History) write(tx *bolt.Tx, cluster Cluster, moves []Move) error {
	bucket, err := createClusterBucket(tx, cluster)
	if err != nil {
		return err
	}
	stored := bucket.Bucket(movesBucket)
	stored.FillPercent = 0.9 // moves are appended, so half-empty pages would never fill
	var pruned pruneMark
	if text := bucket.Get(prunedKey); text != nil {
		if err := json.Unmarshal(text, &pruned); err != nil {
			return damaged(err)
		}
	}
	for _, move := range moves {
		if err := upsert(stored, move, pruned); err != nil {
			return err
		}
	}
	if err := h.prune(stored, &pruned); err != nil {
		return err
	}
	return putJSON(bucket, prunedKey, pruned)
}

// pruneMark is the newest move that was pruned. It has the time as well as the
// ID so that one ID that sorts out of place cannot shut out all later moves.
type pruneMark struct {
	ID      string    `json:"id,omitempty"`
	Started time.Time `json:"started,omitzero"`
}

func upsert(stored *bolt.Bucket, move Move, pruned pruneMark) error {
	id := []byte(move.ID)
	if record := stored.Get(id); record != nil {
		old, err := decodeMove(id, record)
		if err != nil || old.IsLaterThan(&move) {
			return err
		}
	} else if move.ID <= pruned.ID && !move.Started.After(pruned.Started) {
		return nil
	}
	return putJSON(stored, id, move)
}

func (h *History) prune(stored *bolt.Bucket, pruned *pruneMark) error {
	count := 0
	cursor := stored.Cursor()
	for id, _ := cursor.First(); id != nil; id, _ = cursor.Next() {
		count++
	}
	for id, record := cursor.First(); id != nil; id, record = cursor.First() {
		move, err := decodeMove(id, record)
		if err != nil {
			return err
		}
		if !h.exceedsBounds(count, move.Started) {
			break
		}
		if err := cursor.Delete(); err != nil {
			return err
		}
		count--
		pruned.ID = max(pruned.ID, move.ID)
		if move.Started.After(pruned.Started) {
			pruned.Started = move.Started
		}
	}
	return nil
}

// exceedsBounds reports whether the oldest of count records, which is from that time, has to go.
func (h *History) exceedsBounds(count int, oldest time.Time) bool {
	tooMany := h.MaxMoves > 0 && count > h.MaxMoves
	tooOld := h.MaxAge > 0 && time.Since(oldest) > h.MaxAge
	return tooMany || tooOld
}

// putJSON leaves an equal record alone, so that merging the journal again rewrites no page.
func putJSON[T Move | Suspension | pruneMark](bucket *bolt.Bucket, key []byte, value T) error {
	record, err := json.Marshal(value)
	if err != nil || bytes.Equal(record, bucket.Get(key)) {
		return err
	}
	return bucket.Put(key, record)
}
