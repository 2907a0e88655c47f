package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/klog/v2"
)

func TestNoKubeconfigMeansNoCluster(t *testing.T) {
	isolate(t)
	if cluster, err := newApp().restConfig(); !errors.Is(err, errNoCluster) {
		t.Fatalf("got %v and %v, want errNoCluster", cluster, err)
	}
}

func TestABadConnectionIsAnError(t *testing.T) {
	for _, command := range []string{"run", "history", "status", "suspend", "resume", "cleanup"} {
		t.Run(command, func(t *testing.T) {
			server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
			invoke(t, command).want(t, 1, server.URL+" refused the credentials")
			invoke(t, command, "--context=other").want(t, 1, `"other" does not exist`)

			server = serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
			invoke(t, command, "--request-timeout=50ms").want(t, 1, "cannot reach the API server at "+server.URL)
		})
	}
}

func TestBadInputStopsBeforeTheClusterIsContacted(t *testing.T) {
	serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("request for %s", r.URL) }))
	for line, want := range map[string]string{
		"run --settle=30":                     "has no unit",
		"run --settle=\x1b[2J":                `\x1b[2J`,
		"run --setle=1m":                      "See 'respread run --help'",
		"run --steer false":                   `"false"`,
		"run -n web":                          "takes no --namespace",
		"run -n web --log-format=json":        `"level":"ERROR","msg":"failed"`,
		"run --webhook-listen=127.0.0.1:8443": "needs --webhook-cert-dir",
		"run --once --webhook-listen=:8443":   "does not go with --once",
		"stats":                               "status",
		"status -o wide":                      "not one of text, json, yaml",
		"suspend --for=0s":                    "more than 0s",
		"cleanup --suspend-for=5":             "has no unit",
		"history --outcome=good":              "not one of spread",
		"history --since=yesterday":           "--since",
		"history job/x":                       "not a kind",
		"history deploy/":                     "not a workload",
		"history a --workload=b":              "once",
		"history Deployment/web/front -n dns": "not in --namespace",
	} {
		invoke(t, strings.Fields(line)...).want(t, 1, want)
	}
}

func TestRunThatIsStoppedWhileConnectingExitsZero(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		stop()
		<-r.Context().Done()
	}))
	if code := execute(ctx, []string{"respread", "run"}, nil, io.Discard, io.Discard); code != 0 {
		t.Errorf("exit %d", code)
	}
}

// stuckInput is standard input on which nothing comes. It sends the signal once it is being read.
type stuckInput struct {
	signal func()
	ended  <-chan struct{}
}

func (in stuckInput) Read([]byte) (int, error) {
	in.signal()
	<-in.ended
	return 0, io.EOF
}

func TestTheFirstSignalEndsACommandThatOnlyReads(t *testing.T) {
	isolate(t)
	for _, line := range []string{"plan", "audit", "what-if lose node/n1"} {
		ctx, signal := context.WithCancel(t.Context())
		var errOut strings.Builder
		code := execute(ctx, strings.Fields("respread "+line+" -f -"), stuckInput{signal, t.Context().Done()}, io.Discard, &errOut)
		if code != 2 || errOut.String() != "error: interrupted\n" {
			t.Errorf("%s: exit %d: %s", line, code, &errOut)
		}
	}
}

func TestATypoInTheSettingsLeavesTheControlsWorking(t *testing.T) {
	server := serveJournal(t)
	t.Setenv("RESPREAD_WINDOWS", "Sat Europe/Berln")
	const fault = "is not an IANA time zone"
	for _, command := range []string{"run", "check-settings"} {
		invoke(t, command).want(t, 1, fault)
	}
	for _, command := range []string{"suspend", "status", "history", "resume --all", "suspend --reason=last"} {
		invoke(t, strings.Fields(command)...).want(t, 0, fault)
	}
	server.wantSuspended(t, "last")
	t.Setenv("RESPREAD_WINDOWS", "Sat Europe/Berlin")
	invoke(t, "check-settings").want(t, 0, `Policy: windows="Sat Europe/Berlin".`)
}

func TestHelpVersionAndCompletionIgnoreBadSettings(t *testing.T) {
	isolate(t)
	t.Setenv("RESPREAD_SETLE", "1m")
	invoke(t, "version").want(t, 0, "respread "+currentBuild().Version+" (go")
	invoke(t, "version", "-o", "json").want(t, 0, `"kind": "Version"`)
	invoke(t, "help", "run").want(t, 0, "respread run --once")
	invoke(t, "completion", "bash").want(t, 0, "__start_respread")
	invoke(t, "__complete", "run", "--strategy", "").want(t, 0, "evict\nsurge\n")
}

func TestAsAKubectlPlugin(t *testing.T) {
	isolate(t)
	invokeAs(t, "/bin/kubectl-respread", "run", "--help").want(t, 0, "kubectl respread run [KIND/NAME] [flags]").want(t, 0, "kubectl respread run --once")
	invokeAs(t, "kubectl_complete-respread", "sus").want(t, 0, "suspend\t")
}

func TestClientLibraryLogsOnlyAtDebug(t *testing.T) {
	isolate(t)
	t.Cleanup(klog.ClearLogger)
	for level, want := range map[string]bool{"info": false, "debug": true} {
		var log strings.Builder
		execute(t.Context(), []string{"respread", "run", "-n", "refused", "--log-level", level}, nil, io.Discard, &log)
		klog.Background().Error(nil, "watch failed")
		klog.ErrorS(nil, "watch failed")
		if text := log.String(); (strings.Count(text, `level=DEBUG msg="watch failed"`) == 2) != want || strings.Contains(text, "watch") != want {
			t.Errorf("at %s: %s", level, text)
		}
	}
}
