// Command server is the workload of the tests on kind. It answers with its pod's name.
// Given a URL, or dns:NAME, it is a client too: it keeps calling that, and /tally says how the calls went.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

type tally struct {
	mu sync.Mutex
	// Answers counts the calls that each pod answered.
	Answers  map[string]int
	Failures []string
	// LongestWait is the age of the oldest call that has not ended.
	LongestWait time.Duration
	// open has the start of each such call.
	open map[time.Time]bool
}

// ServeHTTP reports the calls since the last report.
func (t *tally) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.LongestWait = 0
	for began := range t.open {
		t.LongestWait = max(t.LongestWait, time.Since(began))
	}
	if json.NewEncoder(w).Encode(t) == nil {
		t.Answers, t.Failures = map[string]int{}, nil
	}
}

// keepCalling does not wait for one call before the next, so that a slow one hides no others.
func (t *tally) keepCalling(every time.Duration, call func() (answer string, err error)) {
	for began := range time.Tick(every) {
		t.begin(began)
		go func() {
			answer, err := call()
			t.end(began, answer, err)
		}()
	}
}

func (t *tally) begin(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[now] = true
}

func (t *tally) end(began time.Time, answer string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, began)
	if err != nil {
		t.Failures = append(t.Failures, fmt.Sprint(time.Now().Format(time.StampMilli), " ", err))
	} else {
		t.Answers[answer]++
	}
}

// lookUp gives up before the resolver would ask a second time.
func lookUp(name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// Lookups that share a resolver would share their queries too.
	addresses, err := new(net.Resolver).LookupIP(ctx, "ip4", name)
	return fmt.Sprint(addresses), err
}

// A new connection each time lets the Service choose a pod anew.
var client = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func get(url string) (pod string, err error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func main() {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getenv("HOSTNAME")) })
	if len(os.Args) > 1 {
		calls := &tally{Answers: map[string]int{}, open: map[time.Time]bool{}}
		http.Handle("/tally", calls)
		if name, isDNS := strings.CutPrefix(os.Args[1], "dns:"); isDNS {
			go calls.keepCalling(100*time.Millisecond, func() (string, error) { return lookUp(name) })
		} else {
			go calls.keepCalling(20*time.Millisecond, func() (string, error) { return get(os.Args[1]) })
		}
	}
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() { log.Fatal(http.ListenAndServe(":8080", nil)) }()
	<-terminated.Done()
}
