package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/yaml"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/state"
)

// status leaves out whatever has run its time.
type status struct {
	LockNamespace     string            `json:"lockNamespace"`
	Journal           bool              `json:"journal"`
	DryRun            bool              `json:"dryRun,omitzero"`
	Leader            *leader           `json:"leader,omitzero"`
	Move              *state.Move       `json:"move,omitzero"`
	LastMove          *state.Move       `json:"lastMove,omitzero"`
	Suspension        *state.Suspension `json:"suspension,omitzero"`
	Halt              *state.Halt       `json:"halt,omitzero"`
	EarlierHalts      []state.Halt      `json:"earlierHalts,omitzero"`
	GatedPods         []gatedPod        `json:"gatedPods,omitzero"`
	CautiousUntil     time.Time         `json:"cautiousUntil,omitzero"`
	AllBackOffUntil   time.Time         `json:"allBackOffUntil,omitzero"`
	EvictionsLastHour int               `json:"evictionsLastHour"`
	BackOffs          []backOff         `json:"backOffs"`
	Holds             []state.Hold      `json:"holds"`
	HoldCount         int               `json:"holdCount"`
}

type leader struct {
	Holder  string    `json:"holder"`
	Renewed time.Time `json:"renewed"`
	Expired bool      `json:"expired"`
}

type gatedPod struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Since     time.Time `json:"since"`
}

type backOff struct {
	Workload state.Workload `json:"workload"`
	Until    time.Time      `json:"until"`
	Failures int            `json:"failures"`
	Outcome  state.Outcome  `json:"outcome,omitzero"`
}

func newStatusCommand(a *app) *cobra.Command {
	var output render.Format
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the leader, the move in flight, and what is held and why",
		Example: `  respread status

  # The reason for each hold
  respread status -o json | jq -r '.holds[].reason'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.readStatus(cmd.Context())
			if err != nil {
				return err
			}
			return show(cmd, output, "Status", s, func(p *render.Printer) { s.print(p, time.Now()) })
		},
	}
	addOutputFlag(cmd, &output)
	return cmd
}

func (a *app) readStatus(ctx context.Context) (status, error) {
	_, client, err := a.connectBriefly(ctx)
	if err != nil {
		return status{}, err
	}
	namespace := a.settings.LockNamespace
	lease, err := client.CoordinationV1().Leases(namespace).Get(ctx, state.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{}
	} else if err != nil {
		return status{}, fmt.Errorf("read the Lease: %w", err)
	}
	journal, err := state.NewJournalStore(client.CoreV1(), namespace).Read(ctx)
	if err != nil && !errors.Is(err, state.ErrNoJournal) {
		return status{}, err
	}
	s := newStatus(&lease.Spec, &journal, time.Now())
	s.LockNamespace, s.Journal = namespace, err == nil
	s.DryRun = (s.Leader == nil || s.Leader.Expired) && (a.settings.DryRun || chartSetsDryRun(ctx, client))
	if s.GatedPods, err = gatedPods(ctx, client); err != nil && !apierrors.IsForbidden(err) {
		a.log.Warn("could not look for gated pods", "error", err)
	}
	return s, nil
}

// gatedPods asks the cluster, since a gate can outlive its move and the journal.
func gatedPods(ctx context.Context, client kubernetes.Interface) (gated []gatedPod, _ error) {
	list, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=", ResourceVersion: "0"})
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	for _, pod := range list.Items {
		if slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: state.SteerGate}) {
			gated = append(gated, gatedPod{pod.Namespace, pod.Name, pod.CreationTimestamp.UTC()})
		}
	}
	return gated, nil
}

// chartSetsDryRun looks at the chart's settings, since a dry run itself leaves no trace. Without permission to, it cannot tell.
func chartSetsDryRun(ctx context.Context, client kubernetes.Interface) bool {
	list, err := client.CoreV1().ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + state.Name})
	return err == nil && slices.ContainsFunc(list.Items, func(configMap corev1.ConfigMap) bool {
		var settings struct {
			DryRun bool `json:"dry-run"`
		}
		return yaml.Unmarshal([]byte(configMap.Data["config.yaml"]), &settings) == nil && settings.DryRun
	})
}

func newStatus(lease *coordinationv1.LeaseSpec, j *state.Journal, now time.Time) status {
	s := status{BackOffs: backOffs(j, now), Holds: j.Holds, HoldCount: max(j.HoldCount, len(j.Holds))}
	if record := resourcelock.LeaseSpecToLeaderElectionRecord(lease); record.HolderIdentity != "" {
		renewed := record.RenewTime.UTC()
		s.Leader = &leader{record.HolderIdentity, renewed, now.Sub(renewed) > time.Duration(record.LeaseDurationSeconds)*time.Second}
	}
	if j.Move != nil {
		s.Move = new(published(*j.Move))
	}
	if len(j.Recent) > 0 {
		s.LastMove = new(published(j.Recent[len(j.Recent)-1]))
	}
	if len(j.Halts) > 0 {
		s.Halt = &j.Halts[0]
	}
	if len(j.Halts) > 1 {
		s.EarlierHalts = j.Halts[1:]
	}
	s.Suspension = j.LongestSuspension(now)
	if j.CautiousUntil.After(now) {
		s.CautiousUntil = j.CautiousUntil
	}
	if j.AllBackOffUntil.After(now) {
		s.AllBackOffUntil = j.AllBackOffUntil
	}
	for _, eviction := range j.Evictions {
		if now.Sub(eviction) < time.Hour {
			s.EvictionsLastHour++
		}
	}
	return s
}

// backOffs lists those in force, the soonest to end first.
func backOffs(j *state.Journal, now time.Time) (list []backOff) {
	for _, memory := range j.Workloads {
		if until := slices.MaxFunc([]time.Time{memory.BackOffUntil, memory.RestackUntil}, time.Time.Compare); until.After(now) {
			list = append(list, backOff{memory.Workload, until, memory.Failures, memory.Outcome})
		}
	}
	slices.SortFunc(list, func(a, b backOff) int {
		return cmp.Or(a.Until.Compare(b.Until), cmp.Compare(a.Workload.String(), b.Workload.String()))
	})
	return list
}
