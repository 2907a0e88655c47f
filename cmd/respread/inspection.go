package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// inspection is what the commands that judge a cluster share: where it comes from, and the format of the result.
type inspection struct {
	*app
	files  []string
	output render.Format
	// ownSettingsOnly keeps the leader's settings out.
	ownSettingsOnly bool
	// read sets these. The notes say what a dump lacks, and what the policy names in vain.
	snapshot *rebalance.Snapshot
	notes    []string
}

func (in *inspection) addFlags(cmd *cobra.Command, moreFormats ...render.Format) {
	addOutputFlag(cmd, &in.output, moreFormats...)
	config.AddFlags(cmd, config.Policy)
	cmd.Flags().StringArrayVarP(&in.files, "filename", "f", nil, "Read a dump or a support bundle in place of a cluster: a file, an archive, a directory, or - for standard input (repeatable)")
}

// noStrayFiles catches a file without its -f, as -f *.json leaves all but the first.
func noStrayFiles(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		if info, err := os.Stat(arg); err == nil && !info.IsDir() && strings.Contains(arg, ".") {
			return usageError(cmd, fmt.Errorf("%s is a file: put -f before each file, or give their directory", arg))
		}
	}
	return nil
}

func (in *inspection) read(cmd *cobra.Command) error {
	if err := in.readSnapshot(cmd); err != nil {
		return err
	}
	if leader := in.snapshot.LeadersSettings(); leader != nil && !in.ownSettingsOnly {
		note, err := inherit(&in.settings, leader)
		if err != nil {
			return err
		}
		in.notes = append(in.notes, note)
	}
	// A misspelt namespace must not pass for a healthy one.
	if namespace := *in.kube.Namespace; namespace != "" && !in.snapshot.HasNamespace(namespace) {
		return fmt.Errorf("there is no namespace %s", namespace)
	}
	in.notes = append(in.snapshot.Warnings(in.settings.Policy), in.notes...)
	return nil
}

func (in *inspection) readSnapshot(cmd *cobra.Command) (err error) {
	ctx := cmd.Context()
	progress := render.NewProgress(cmd.ErrOrStderr(), in.log)
	defer progress.Done()
	if len(in.files) > 0 {
		in.snapshot, in.notes, err = rebalance.ReadDump(ctx, in.files, cmd.InOrStdin(), in.settings.LockNamespace, progress.Report)
		return err
	}
	cluster, err := in.connect(ctx)
	if err != nil {
		return err
	}
	in.snapshot, err = rebalance.Load(ctx, cluster, in.settings.LockNamespace, progress.Report)
	return err
}

// defaultNamespace gives a named workload the namespace that kubectl would.
func (in *inspection) defaultNamespace(workload *state.Workload) (err error) {
	switch {
	case workload.Namespace != "":
	case len(in.files) > 0:
		workload.Namespace = metav1.NamespaceDefault
	default:
		workload.Namespace, err = in.currentNamespace()
	}
	return err
}

// report is a result with its notes, as JSON and YAML have it.
type report[T any] struct {
	Result T        `json:",embed"` //nolint:staticcheck // an option of JSON v2
	Notes  []string `json:"notes"`
}

// showResult is show for a result with its notes. The text drops the domain that the names of all nodes share.
func showResult[T any](cmd *cobra.Command, in *inspection, kind string, result T, text func(*render.Printer, T, []string)) error {
	return show(cmd, in.output, kind, report[T]{result, in.notes}, func(p *render.Printer) {
		p.ShortenNames(in.snapshot.Nodes())
		text(p, result, in.notes)
	})
}
