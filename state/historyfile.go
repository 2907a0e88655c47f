package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/respread/respread/state/internal/boltcheck"
)

const (
	lockTimeout = 5 * time.Second
	// startBytes is how much of a damaged file is searched for signs that it was a history.
	startBytes = 1 << 20
)

var (
	// No text file holds this name, so it identifies a history whose header is gone.
	metaBucket = []byte("\x00respread-history")
	formatKey  = []byte("format")

	errNotHistory = errors.New("it is not a respread history, and was left untouched; choose another path")
)

// historyFile is the path of a history. Its methods deal with all that can be wrong with the file.
type historyFile string

func (f historyFile) stat() (fs.FileInfo, error) { return os.Stat(string(f)) }

// view calls read if the file is a sound history with something in it.
func (f historyFile) view(read func(*bolt.Tx) error) error {
	info, err := f.stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errNotHistory
	case info.Size() == 0:
		return nil
	}
	err = f.open(bolt.Options{ReadOnly: true}, func(db *bolt.DB, file *os.File) error {
		return db.View(func(tx *bolt.Tx) error {
			if err := boltcheck.Pages(file, db.Info().PageSize, uint64(tx.ID())); err != nil {
				return damaged(err)
			}
			if err := checkHistoryFormat(tx); err != nil {
				return err
			}
			return read(tx)
		})
	})
	if errors.Is(err, ErrDamaged) && !f.wasHistory() {
		return errNotHistory
	}
	return err
}

func isUnchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// check reads every page and record, or makes the directory for a new file. It comes before
// update, since merely opening another program's database for writing can change it.
func (f historyFile) check() error {
	err := f.view(func(tx *bolt.Tx) error {
		return eachCluster(tx, func(_ Cluster, moves *bolt.Bucket) error {
			return eachMove(moves, func(Move) {}) // Decoding a move is its check.
		})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(filepath.Dir(string(f)), 0o700)
	}
	return err
}

func (f historyFile) update(write func(*bolt.Tx) error) error {
	err := f.open(bolt.Options{}, func(db *bolt.DB, _ *os.File) error {
		return db.Update(func(tx *bolt.Tx) error {
			if err := checkHistoryFormat(tx); err != nil {
				return err
			}
			meta, err := tx.CreateBucketIfNotExists(metaBucket)
			if err != nil {
				return err
			}
			if err := meta.Put(formatKey, []byte(strconv.Itoa(historyFormat))); err != nil {
				return err
			}
			return write(tx)
		})
	})
	if errors.Is(err, bolterrors.ErrIncompatibleValue) {
		return damaged(err)
	}
	if err != nil && !errors.Is(err, ErrDamaged) {
		return fmt.Errorf("cannot be written: %w", err)
	}
	return err
}

// open lends out the database, and turns bbolt's panics and memory faults into ErrDamaged.
func (f historyFile) open(options bolt.Options, use func(*bolt.DB, *os.File) error) (err error) {
	var file *os.File
	options.Timeout = lockTimeout
	// bbolt keeps its file to itself. It is needed to check the pages, and to release the lock after a panic.
	options.OpenFile = func(name string, flag int, mode fs.FileMode) (*os.File, error) {
		opened, err := os.OpenFile(name, flag, mode)
		file = opened
		return opened, err
	}
	// Reading past the end of a mapped file would otherwise end the process.
	didPanicOnFault := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(didPanicOnFault)
	defer func() {
		if fault := recover(); fault != nil {
			file.Close() // the database may not have been closed
			err = damaged(fmt.Errorf("%v", fault))
		}
	}()
	db, err := bolt.Open(string(f), 0o600, &options)
	var systemError syscall.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("another process has kept it locked for %s", lockTimeout)
	case err != nil && !errors.As(err, &systemError):
		// Some of bbolt's complaints about a file's content have no type.
		return damaged(err)
	case err != nil:
		return err
	}
	if options.ReadOnly {
		defer db.Close()
		return use(db, file)
	}
	// Not deferred: after a fault in a write, bbolt can keep a mutex for which Close would wait for ever.
	// The file then stays locked, which is harmless because Record sets it aside.
	return errors.Join(use(db, file), db.Close())
}

// checkHistoryFormat passes a database with no buckets, which is what a crash during the first write leaves.
func checkHistoryFormat(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		firstBucket, _ := tx.Cursor().First()
		if firstBucket != nil {
			return errNotHistory
		}
		return nil
	}
	found, _ := strconv.Atoi(string(meta.Get(formatKey))) // 0 is refused
	return checkFormat(found, historyFormat)
}

// wasHistory tells the remains of a history from a file that was named by mistake.
func (f historyFile) wasHistory() bool {
	file, err := os.Open(string(f))
	if err != nil {
		return false
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, startBytes))
	if err != nil {
		return false
	}
	isAllZeros := len(bytes.Trim(start, "\x00")) == 0 // as a power cut can leave it
	return boltcheck.HasHeader(start) || bytes.Contains(start, metaBucket) || isAllZeros
}

// setAside renames the file that was found damaged, unless another process already has.
func (f historyFile) setAside(found fs.FileInfo, damage error, log *slog.Logger) error {
	current, _ := f.stat() // A file that is gone is not the same either.
	if !os.SameFile(found, current) {
		return nil
	}
	path, err := filepath.EvalSymlinks(string(f))
	if err != nil {
		return err
	}
	aside := path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000000000Z")
	if err := os.Rename(path, aside); err != nil {
		return fmt.Errorf("%w, and cannot be set aside: %w", damage, err)
	}
	log.Warn("the history is damaged; it was set aside and a new one begun", "path", string(f), "keptAs", aside, "error", damage)
	return nil
}
