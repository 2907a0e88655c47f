//go:build unix

package faults_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/respread/respread/e2e/faults/internal/proxy"
)

// quickRetry makes a refused move wait a tenth of a second.
const quickRetry = "--backoff=3s"

var (
	serverError = proxy.Fail(http.StatusInternalServerError, "etcdserver: leader changed")
	timeout     = proxy.Fail(http.StatusGatewayTimeout, "the request did not complete in time")
	denial      = proxy.Fail(http.StatusBadRequest, `admission webhook "freeze.example.com" denied the request: change freeze`)
)

func TestEveryKindOfRequestFailsOnce(t *testing.T) {
	t.Parallel()
	anyResource := func(r proxy.Request) bool { return r.Resource != "" }
	// A release that gets no reply and has no effect takes a quarter of a minute to rule out.
	butRelease := func(r proxy.Request) bool { return anyResource(r) && r.Act != proxy.Release }
	for name, test := range map[string]struct {
		match proxy.Match
		fault proxy.Fault
	}{
		"server-error":    {butRelease, serverError},
		"dropped-request": {butRelease, proxy.Drop},
		"dropped-reply":   {anyResource, proxy.Landed(proxy.Drop)},
	} {
		t.Run(name, func(t *testing.T) {
			// A surge makes every kind of request that an eviction does, and more.
			w := begin(t, web)
			p := w.prepare()
			p.api.Inject(proxy.FirstOfEach(test.match), test.fault)
			p.start(surge).awaitSpread(web)
			w.expectSpread(p.stop(), web)
		})
	}
}

func TestThrottling(t *testing.T) {
	w := begin(t, web)
	p := w.prepare()
	p.api.Inject(proxy.FirstOfEach(func(r proxy.Request) bool {
		return r.String() == "list pods" || proxy.Is(steered, proxy.Evict, proxy.Untaint)(r)
	}), proxy.Throttle)
	p.start(evict, quickRetry).awaitSpread(web)
	w.expectSpread(p.stop(), web)
	// The eviction is not repeated blindly, since the plan may no longer be right.
	expectOutcomes(t, p, "refused", "spread")
}

func TestBudgetThatTightensAtTheLastInstant(t *testing.T) {
	w := begin(t, web, waiting)
	p, gate := w.holdAt(proxy.Before, proxy.Evict, evict, "--once", "--backoff=24h")
	w.Patch(&policyv1.PodDisruptionBudget{ObjectMeta: web.Meta()}, `{"spec":{"maxUnavailable":0}}`)
	w.AwaitReady(web, 2)
	gate.Open(proxy.Pass)

	w.expectSpread(p.exits(0), waiting)
	expectOutcomes(t, p, "refused", "spread")
	if detail := p.history()[0].Detail; !strings.Contains(detail, "disruption budget web") {
		t.Errorf("the refusal %q does not name the budget", detail)
	}
}

// The scenarios have a real webhook deny the taint and the eviction. These are the other writes.
func TestDeniedWrite(t *testing.T) {
	t.Parallel()
	for act, test := range map[proxy.Act]struct {
		strategy string
		outcomes []string
	}{
		evicting:      {evict, []string{"abandoned", "spread"}},
		proxy.Release: {surge, []string{"refused", "spread"}},
		proxy.Evict:   {surge, []string{"spread"}},
	} {
		t.Run(string(act), func(t *testing.T) {
			w := begin(t, web)
			p := w.prepare()
			p.api.Inject(proxy.First(act), denial)
			p.start(test.strategy, quickRetry).awaitSpread(web)
			w.expectSpread(p.stop(), web)
			expectOutcomes(t, p, test.outcomes...)
		})
	}
}

func TestEvictionWhoseReplyIsLost(t *testing.T) {
	w := begin(t, web, waiting)
	p := w.prepare()
	p.api.Inject(proxy.First(proxy.Evict), proxy.Landed(timeout))
	w.expectSpread(p.start(evict, "--once").exits(0), web, waiting)
	expectOutcomes(t, p, "spread", "spread")
}

func TestEvictionThatIsLostOnItsWay(t *testing.T) {
	w := begin(t, web, waiting)
	p := w.prepare()
	p.api.Inject(proxy.First(proxy.Evict), proxy.Drop)
	w.expectSpread(p.start(evict, "--once", "--backoff=24h").exits(0), waiting)
	expectOutcomes(t, p, "refused", "spread")
}

func TestEvictionThatLandsAfterItsSenderDied(t *testing.T) {
	w := begin(t, web, waiting)
	first, gate := w.holdAt(proxy.Before, proxy.Evict, evict)
	first.crash()
	successor := w.prepare().start("--once")
	successor.awaitRequests(looksAtVictim)
	gate.Open(proxy.Pass)
	w.expectSpread(successor.exits(0), web, waiting)
	expectOutcomes(t, successor, "spread", "spread")
}

func TestAPIServerRestartInMidMove(t *testing.T) {
	t.Parallel()
	// The scheduler's caches are slow to recover, so no other test gets this cluster.
	c, err := newCluster(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	w := beginOn(t, c, web, waiting)
	c.Kubelet.Hold()
	p, gate := w.holdAt(proxy.Before, proxy.Untaint, evict)
	w.requests() // waits until the audit log has the eviction
	c.StopAPIServer()
	gate.Open(proxy.Pass)
	p.await("could not remove the steering yet")
	w.Must(c.StartAPIServer(w.Ctx))
	c.Kubelet.Release()
	p.awaitSpread(waiting)
	p.stop()

	verdict := w.Verdict()
	// A server that has not read its roles yet forbids everything.
	verdict.Trespasses = slices.DeleteFunc(verdict.Trespasses, func(s string) bool { return strings.HasPrefix(s, "a forbidden request") })
	w.ExpectKept(verdict, 2)
	w.expectOnRecord(p.history())
	expectOutcomes(t, p, "spread", "spread")
}

func expectOutcomes(t *testing.T, p *process, want ...string) {
	t.Helper()
	if got := p.Log().Outcomes(); !slices.Equal(got, want) {
		t.Errorf("the moves ended as %v, want %v", got, want)
	}
}
