package main

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// auditing is an audit's command line.
type auditing struct {
	inspection
	failOn, minSeverity rebalance.Severity
	fixes               bool
}

func newAuditCommand(a *app) *cobra.Command {
	in := &auditing{inspection: inspection{app: a}, minSeverity: rebalance.SeverityMedium}
	cmd := &cobra.Command{
		Use:   "audit [KIND/NAME]",
		Short: "Show what one failure would take out, and how to fix that for good",
		Long: `Show a verdict on the critical workloads, then those that need attention, the
worst first. Name a workload, as KIND/NAME or NAMESPACE/NAME, to see everything
about it. It only reads, and never applies a fix.

It exits 0, or 1 for a finding as bad as --fail-on, or 2 on an error. To waive a
finding, annotate the workload with respread.io/accept: CODE.`,
		Example: `  respread audit

  # One workload, with its fixes
  respread audit deploy/coredns -n kube-system

  # A page to show to others
  respread audit -o html > audit.html

  # Every workload of one namespace, as a CI gate
  respread audit --all -n shop --fail-on high

  # From what kubectl cluster-info dump wrote
  respread audit -f cluster-state/`,
		Args: cobra.MatchAll(noStrayFiles, cobra.MaximumNArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return in.run(cmd, strings.Join(args, "/")) // As in kubectl, a space will do for the slash.
		},
	}
	in.addFlags(cmd, render.HTML, render.Markdown)
	addChoiceFlag(cmd, &in.failOn, "fail-on", "", "Exit 1 if a finding has this `severity` or a worse one", rebalance.Severities())
	addChoiceFlag(cmd, &in.minSeverity, "min-severity", "", "List findings of this `severity` or a worse one, and sum up the rest", rebalance.Severities())
	cmd.Flags().BoolVar(&in.fixes, "fixes", false, "Show the listed findings in full, each with its fix")
	exitTwoOnError(cmd)
	return cmd
}

func (in *auditing) run(cmd *cobra.Command, name string) error {
	err := in.read(cmd)
	if err != nil {
		return err
	}
	r := render.Report{Nodes: in.snapshot.Nodes(), MinSeverity: in.minSeverity, Fixes: in.fixes}
	if name == "" {
		r.Report = in.snapshot.Report(in.settings.Policy, *in.kube.Namespace)
	} else {
		r.Report, err = in.reportOn(name)
		if err != nil {
			return err
		}
	}
	r.Notes = append(r.Notes, in.notes...)
	r.Cluster, err = in.describeCluster(len(r.Nodes))
	if err != nil {
		return err
	}
	if err := in.write(cmd, r, name != ""); err != nil {
		return err
	}
	if slices.ContainsFunc(r.Findings, in.fails) {
		return errBadVerdict
	}
	return nil
}

// fails reports whether a finding is as bad as --fail-on.
func (in *auditing) fails(f rebalance.Finding) bool {
	return in.failOn != "" && !f.Accepted && f.Severity.AtLeast(in.failOn)
}

// reportOn also takes a name as the audit prints it, with the namespace in place of the kind.
func (in *auditing) reportOn(name string) (rebalance.Report, error) {
	workload, err := parseWorkload(name, *in.kube.Namespace)
	if err != nil {
		namespace, rest, _ := strings.Cut(name, "/")
		if !in.snapshot.HasNamespace(namespace) {
			return rebalance.Report{}, err
		}
		workload = state.Workload{Namespace: namespace, Name: rest}
	}
	if err := in.defaultNamespace(&workload); err != nil {
		return rebalance.Report{}, err
	}
	return in.snapshot.ReportOn(in.settings.Policy, workload)
}

// describeCluster leaves out credentials and local paths, since a report is passed on.
func (in *auditing) describeCluster(nodes int) (render.Cluster, error) {
	cluster := render.Cluster{Nodes: nodes}
	for _, file := range in.files {
		cluster.Files = append(cluster.Files, filepath.Base(file))
	}
	if len(in.files) > 0 {
		return cluster, nil
	}
	config, err := in.restConfig()
	if err != nil {
		return cluster, err
	}
	if server, err := url.Parse(config.Host); err == nil {
		server.User = nil
		cluster.Server = server.String()
	}
	kubeconfig, err := in.kube.ToRawKubeConfigLoader().RawConfig()
	cluster.Context = cmp.Or(in.settings.Context, kubeconfig.CurrentContext)
	return cluster, err
}

func (in *auditing) write(cmd *cobra.Command, r render.Report, single bool) error {
	out := cmd.OutOrStdout()
	switch {
	case in.output != render.HTML && in.output != render.Markdown:
		text := (*render.Printer).Audit
		if single {
			text = (*render.Printer).AuditOf
		}
		return show(cmd, in.output, "Audit", struct {
			Cluster render.Cluster          `json:"cluster"`
			Rest    report[rebalance.Audit] `json:",embed"` //nolint:staticcheck // an option of JSON v2
		}{r.Cluster, report[rebalance.Audit]{r.Audit, r.Notes}}, func(p *render.Printer) { text(p, r) })
	case single:
		r.MinSeverity = rebalance.SeverityLow
	case r.HasZones():
		forecast, err := in.snapshot.WhatIf(in.settings.Policy, rebalance.Question{Event: rebalance.Lose, Each: "zone"})
		if err != nil {
			return err
		}
		r.Zones = forecast.Each
	}
	if in.output == render.HTML {
		return render.WriteHTML(out, r)
	}
	return render.WriteMarkdown(out, r)
}
