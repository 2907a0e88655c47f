// Package inspect tests plan and audit against a real control plane.
package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/scenario"
)

// plane serves the tests in turn.
var plane *played.Cluster

func TestMain(m *testing.M) {
	var err error
	if plane, err = played.Start(context.Background(), controlplane.Options{AuditReads: true}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer plane.Stop()
	m.Run()
}

// report has the fields of a plan and of an audit that the tests look at.
type report struct {
	Moves []struct {
		Pod, From string
		Targets   []string
	}
	Findings []finding
	Notes    []string
}

type finding struct {
	Code, Severity string
	Workload       struct{ Name string }
	Fix            struct{ Command string }
}

// inspect runs plan or audit, and decodes its JSON.
func inspect[T any](w *scenario.World, args ...string) T {
	w.T.Helper()
	result, err := plane.Command().Run(w.Ctx, append(args, "--settle=0s", "-o", "json")...)
	w.Must(err)
	if result.Exit != 0 {
		w.T.Fatalf("respread %v exited with %d:\n%s", args, result.Exit, result.Log)
	}
	var decoded T
	w.Must(json.Unmarshal([]byte(result.Stdout), &decoded))
	return decoded
}

func paste(w *scenario.World, dir, command string) {
	w.T.Helper()
	w.Must(plane.Paste(w.Ctx, dir, command))
}
