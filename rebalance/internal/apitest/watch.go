package apitest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"sort"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

// watchStream is the body of the reply to a watch. An object that stops matching a selector is not reported as deleted.
type watchStream struct {
	server     *Server
	collection *collection
	request    Request
	isSilenced func() bool
	ended      <-chan struct{}
	end        context.CancelFunc

	// next is the index of the first change that has not been looked at.
	next   int
	unread bytes.Buffer
}

func (s *Server) watch(ctx context.Context, r Request, isSilenced func() bool) (*watchStream, error) {
	c, err := s.collectionFor(r)
	if err != nil {
		return nil, err
	}
	w := &watchStream{server: s, collection: c, request: r, isSilenced: isSilenced}
	if err := w.start(); err != nil {
		return nil, err
	}
	life := time.Hour
	if seconds := r.Options.TimeoutSeconds; seconds != nil {
		life = time.Duration(*seconds) * time.Second
	}
	ctx, w.end = context.WithTimeout(ctx, life)
	w.ended = ctx.Done()
	return w, nil
}

// start goes back to the request's version. With none, the watch begins with the objects as they are.
func (w *watchStream) start() error {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	changes := w.collection.changes
	options := w.request.Options
	wantsInitialEvents := ptr.Deref(options.SendInitialEvents, false)
	if options.ResourceVersion != "" && !wantsInitialEvents {
		version, err := strconv.Atoi(options.ResourceVersion)
		if err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		w.next = sort.Search(len(changes), func(i int) bool { return changes[i].version > version })
		return nil
	}
	w.next = len(changes)
	for _, object := range w.collection.sorted() {
		if err := w.send(change{event: watch.Added, object: object}); err != nil {
			return err
		}
	}
	if wantsInitialEvents {
		return w.write(watch.Bookmark, w.endOfInitialEvents())
	}
	return nil
}

// endOfInitialEvents is the bookmark that an informer waits for before it calls its handlers.
func (w *watchStream) endOfInitialEvents() runtime.Object {
	bookmark := w.collection.newObject()
	bookmark.GetObjectKind().SetGroupVersionKind(w.collection.kind)
	bookmark.SetResourceVersion(strconv.Itoa(w.server.version))
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	return bookmark
}

func (w *watchStream) Read(into []byte) (int, error) {
	for w.unread.Len() == 0 {
		changed, err := w.collectChanges()
		if err != nil {
			return 0, err
		}
		if w.unread.Len() > 0 {
			break
		}
		select {
		case <-changed:
		case <-w.ended:
			return 0, io.EOF
		}
	}
	return w.unread.Read(into)
}

// collectChanges sends what is new, and returns a channel that is closed when there may be more.
func (w *watchStream) collectChanges() (<-chan struct{}, error) {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	if w.isSilenced() {
		return w.collection.changed, nil
	}
	for ; w.next < len(w.collection.changes); w.next++ {
		if err := w.send(w.collection.changes[w.next]); err != nil {
			return nil, err
		}
	}
	return w.collection.changed, nil
}

func (w *watchStream) send(news change) error {
	if !w.request.selects(news.object) {
		return nil
	}
	return w.write(news.event, news.object)
}

func (w *watchStream) write(event watch.EventType, object runtime.Object) error {
	return json.NewEncoder(&w.unread).Encode(metav1.WatchEvent{Type: string(event), Object: runtime.RawExtension{Object: object}})
}

func (w *watchStream) Close() error {
	w.end()
	return nil
}

func (s *Server) wakeWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.collections {
		c.wakeWatches()
	}
}
