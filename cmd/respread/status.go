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
	LockNamespace string `json:"lockNamespace"`
	Journal       bool   `json:"journal"`
	// Events is set if the status comes from them, and then has nothing but moves and holds.
	Events     *eventRecord    `json:"events,omitzero"`
	DryRun     bool            `json:"dryRun,omitzero"`
	Leader     *leader         `json:"leader,omitzero"`
	LogCommand string          `json:"logCommand,omitzero"`
	Settings   *state.Settings `json:"settings,omitzero"`
	Move       *state.Move     `json:"move,omitzero"`
	LastMove   *state.Move     `json:"lastMove,omitzero"`
	// Suspension is the one of Suspensions that ends last.
	Suspension        *state.Suspension  `json:"suspension,omitzero"`
	Suspensions       []state.Suspension `json:"suspensions,omitzero"`
	Halt              *state.Halt        `json:"halt,omitzero"`
	EarlierHalts      []state.Halt       `json:"earlierHalts,omitzero"`
	GatedPods         []gatedPod         `json:"gatedPods,omitzero"`
	CautiousUntil     time.Time          `json:"cautiousUntil,omitzero"`
	AllBackOffUntil   time.Time          `json:"allBackOffUntil,omitzero"`
	EvictionsLastHour int                `json:"evictionsLastHour"`
	BackOffs          []backOff          `json:"backOffs"`
	FailedStarts      []failedStart      `json:"failedStarts,omitzero"`
	Holds             []state.Hold       `json:"holds"`
	HoldCount         int                `json:"holdCount"`

	about subject
	// unlistedHolds counts those for which the journal had no room. Any of them may concern the subject.
	unlistedHolds int
}

type failedStart struct {
	Workload   state.Workload `json:"workload"`
	At         time.Time      `json:"at"`
	WaitingFor string         `json:"waitingFor"`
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
	var wait bool
	timeout := defaultWaitTimeout
	cmd := &cobra.Command{
		Use:   "status [WORKLOAD]",
		Short: "Show the leader, its settings, the move in flight, and what is held and why",
		Long: `Status shows what the leader last wrote to the journal. A workload or a namespace
narrows it. If you may not read the journal, it uses the Events of your namespace.

With --wait it first waits until every critical workload has all its replicas
and nothing is left to move, and exits 1 if that takes longer than --timeout.`,
		Example: `  respread status

  # Why does this one not move?
  respread status deploy/web -n shop

  # In an upgrade script, before the next node
  respread status --wait --timeout 20m

  # The reason for each hold
  respread status -o json | jq -r '.holds[].reason'`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("timeout") && !wait {
				return usageError(cmd, errors.New("--timeout needs --wait"))
			}
			about, err := parseSubject(args, *a.kube.Namespace)
			if err != nil {
				return err
			}
			if wait {
				if err := a.waitUntilSettled(cmd.Context(), about, timeout); err != nil {
					return err
				}
			}
			s, err := a.readStatus(cmd.Context(), about)
			if err != nil {
				return err
			}
			return show(cmd, output, "Status", s, func(p *render.Printer) { s.print(p, time.Now()) })
		},
	}
	addOutputFlag(cmd, &output)
	cmd.Flags().BoolVar(&wait, "wait", false, "First wait until the cluster has settled and nothing is left to move")
	cmd.Flags().Func("timeout", "Give up waiting after this `duration` (default 15m)", setPeriod(&timeout))
	return cmd
}

func (a *app) readStatus(ctx context.Context, about subject) (status, error) {
	_, client, err := a.connectBriefly(ctx)
	if err != nil {
		return status{}, err
	}
	s, err := a.statusFromJournal(ctx, client, about)
	if !apierrors.IsForbidden(err) {
		return s, err
	}
	events, eventsErr := a.readEvents(ctx, client, about.Namespace)
	if eventsErr != nil {
		return status{}, errors.Join(err, eventsErr)
	}
	s = status{LockNamespace: a.settings.LockNamespace, Events: events}
	s.about, err = about.asWorkload(events.moves)
	s.addMoves(events.moves)
	s.addHolds(events.holds)
	return s, err
}

func (a *app) statusFromJournal(ctx context.Context, client kubernetes.Interface, about subject) (status, error) {
	namespace := a.settings.LockNamespace
	lease, err := client.CoordinationV1().Leases(namespace).Get(ctx, state.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{}
	} else if err != nil {
		return status{}, fmt.Errorf("read the Lease: %w", err)
	}
	journal, err := state.NewJournalStore(client.CoreV1(), namespace).Read(ctx)
	hasJournal := err == nil
	if err != nil && !errors.Is(err, state.ErrNoJournal) {
		return status{}, err
	}
	about, err = about.asWorkload(journal.KnownMoves())
	if err != nil {
		return status{}, err
	}

	s := newStatus(&lease.Spec, &journal, about, time.Now())
	s.LockNamespace = namespace
	s.Journal = hasJournal
	s.DryRun = !s.hasLeader() && (a.settings.DryRun || chartSetsDryRun(ctx, client))
	s.GatedPods, err = gatedPods(ctx, client, about.Namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		a.log.Warn("could not look for gated pods", "error", err)
	}
	return s, nil
}

// gatedPods asks the cluster, since a gate can outlive its move and the journal.
func gatedPods(ctx context.Context, client kubernetes.Interface, namespace string) (gated []gatedPod, _ error) {
	list, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=", ResourceVersion: "0"})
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

func newStatus(lease *coordinationv1.LeaseSpec, j *state.Journal, about subject, now time.Time) status {
	s := status{
		about:         about,
		Leader:        leaderOf(lease, now),
		Settings:      j.Settings,
		Suspension:    j.LongestSuspension(now),
		Suspensions:   j.SuspensionsInForce(now),
		unlistedHolds: max(0, j.HoldCount-len(j.Holds)),
	}
	s.LogCommand = s.logCommand()
	s.addMoves(j.KnownMoves())
	s.addHolds(j.Holds)
	for _, b := range backOffs(j, now) {
		if about.coversWorkload(b.Workload) {
			s.BackOffs = append(s.BackOffs, b)
		}
	}
	for _, memory := range j.Workloads {
		if failed := memory.FailedStart; failed != nil && about.coversWorkload(memory.Workload) {
			s.FailedStarts = append(s.FailedStarts, failedStart{memory.Workload, failed.At, failed.WaitingFor})
		}
	}
	if len(j.Halts) > 0 {
		s.Halt = &j.Halts[0]
	}
	if len(j.Halts) > 1 {
		s.EarlierHalts = j.Halts[1:]
	}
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

func leaderOf(lease *coordinationv1.LeaseSpec, now time.Time) *leader {
	record := resourcelock.LeaseSpecToLeaderElectionRecord(lease)
	if record.HolderIdentity == "" {
		return nil
	}
	renewed := record.RenewTime.UTC()
	length := time.Duration(record.LeaseDurationSeconds) * time.Second
	return &leader{Holder: record.HolderIdentity, Renewed: renewed, Expired: now.Sub(renewed) > length}
}

func (s *status) hasLeader() bool { return s.Leader != nil && !s.Leader.Expired }

// logCommand shows the log of the pod that leads, or else of the one that led last, such as a CronJob's.
func (s *status) logCommand() string {
	if s.Settings == nil || s.Settings.Pod == nil {
		return ""
	}
	if s.hasLeader() && s.Leader.Holder != s.Settings.Leader {
		return ""
	}
	return fmt.Sprintf("kubectl logs -n %s %s", s.Settings.Pod.Namespace, s.Settings.Pod.Name)
}

// addMoves takes moves in the order in which they began.
func (s *status) addMoves(moves []state.Move) {
	for _, move := range moves {
		if !s.about.coversWorkload(move.Workload) {
			continue
		}
		if move.Outcome == "" {
			s.Move = new(published(move))
		} else {
			s.LastMove = new(published(move))
		}
	}
}

func (s *status) addHolds(holds []state.Hold) {
	for _, hold := range holds {
		if s.about.coversWorkload(hold.Workload) {
			s.Holds = append(s.Holds, hold)
		}
	}
	s.HoldCount = len(s.Holds)
	if s.about == (subject{}) {
		s.HoldCount += s.unlistedHolds
	}
}

// backOffs lists those in force, the soonest to end first.
func backOffs(j *state.Journal, now time.Time) (list []backOff) {
	for _, memory := range j.Workloads {
		until := memory.BackOffUntil
		if memory.RestackUntil.After(until) {
			until = memory.RestackUntil
		}
		if until.After(now) {
			list = append(list, backOff{memory.Workload, until, memory.Failures, memory.Outcome})
		}
	}
	slices.SortFunc(list, func(a, b backOff) int {
		return cmp.Or(a.Until.Compare(b.Until), cmp.Compare(a.Workload.String(), b.Workload.String()))
	})
	return list
}
