package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"
)

// suspensionsBucket stands beside a cluster's moves. A file from an early release has none.
var suspensionsBucket = []byte("suspensions")

// RecordSuspensions is Record for suspensions. Of two copies of one, it keeps the one that was lifted.
func (h *History) RecordSuspensions(cluster Cluster, suspensions []Suspension) error {
	if cluster.ID == "" {
		return errors.New("record a suspension: the cluster has no ID")
	}
	return h.update(func(tx *bolt.Tx) error {
		bucket, err := createClusterBucket(tx, cluster)
		if err != nil {
			return err
		}
		stored, err := bucket.CreateBucketIfNotExists(suspensionsBucket)
		if err != nil {
			return err
		}
		for _, suspension := range suspensions {
			if err := upsertSuspension(stored, suspension); err != nil {
				return err
			}
		}
		return h.pruneSuspensions(stored)
	})
}

// ReadSuspensions returns a cluster's suspensions, oldest first. Its errors are those of Read.
func (h *History) ReadSuspensions(clusterID string) ([]Suspension, error) {
	var suspensions []Suspension
	err := h.view(func(tx *bolt.Tx) (err error) {
		bucket := tx.Bucket(clustersBucket)
		for _, name := range [][]byte{[]byte(clusterID), suspensionsBucket} {
			if bucket != nil {
				bucket = bucket.Bucket(name)
			}
		}
		if bucket != nil {
			suspensions, err = decodeSuspensions(bucket)
		}
		return err
	})
	return suspensions, err
}

func decodeSuspensions(stored *bolt.Bucket) ([]Suspension, error) {
	var suspensions []Suspension
	err := stored.ForEach(func(id, record []byte) error {
		suspension, err := decodeSuspension(id, record)
		suspensions = append(suspensions, suspension)
		return err
	})
	return suspensions, err
}

func decodeSuspension(id, record []byte) (Suspension, error) {
	var suspension Suspension
	if err := json.Unmarshal(record, &suspension); err != nil {
		return Suspension{}, damaged(fmt.Errorf("suspension %.60q: %w", id, err))
	}
	return suspension, nil
}

func upsertSuspension(stored *bolt.Bucket, suspension Suspension) error {
	// A journal that was edited by hand can hold a reason that is too long for a key.
	id := []byte(clip(suspension.ID()))
	if record := stored.Get(id); record != nil {
		old, err := decodeSuspension(id, record)
		if err != nil || old.IsLaterThan(suspension) {
			return err
		}
	}
	return putJSON(stored, id, suspension)
}

// pruneSuspensions applies the bounds on moves to the suspensions that have ended.
func (h *History) pruneSuspensions(stored *bolt.Bucket) error {
	suspensions, err := decodeSuspensions(stored)
	if err != nil {
		return err
	}
	count := len(suspensions)
	for _, suspension := range suspensions {
		end := suspension.End()
		if end.IsZero() || end.After(time.Now()) {
			continue
		}
		if h.exceedsBounds(count, end) {
			if err := stored.Delete([]byte(clip(suspension.ID()))); err != nil {
				return err
			}
			count--
		}
	}
	return nil
}
