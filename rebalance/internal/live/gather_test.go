package live

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestAConnectionPausesOnlyOnceItHasReadAllThereWas(t *testing.T) {
	for name, test := range map[string]struct {
		writes []int
		paused time.Duration
	}{
		"one change":            {writes: []int{100}},
		"three changes":         {writes: []int{100, 100, 100}, paused: 2 * time.Second},
		"more than can be held": {writes: []int{3*gatheredBytes + 100}},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			var sent [][]byte
			for i, size := range test.writes {
				sent = append(sent, bytes.Repeat([]byte{byte(i + 1)}, size))
			}
			go func() {
				defer far.Close()
				for _, piece := range sent {
					_, _ = far.Write(piece)
				}
			}()

			conn, began, want := newGatheringConn(near, time.Second), time.Now(), bytes.Join(sent, nil)
			got := make([]byte, len(want))
			if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s: the bytes differ, or the error is %v", name, err)
			}
			if took := time.Since(began); took != test.paused {
				t.Errorf("%s: it took %s", name, took)
			}
			if _, err := conn.Read(got); !errors.Is(err, io.EOF) {
				t.Errorf("%s: it ended with %v", name, err)
			}
		})
	}
}
