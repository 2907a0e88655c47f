// Package config reads respread's settings from flags, the environment and a file.
package config

import (
	"log/slog"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// Settings holds every setting, checked.
type Settings struct {
	// Options lacks History and Log, which are made from the fields below.
	rebalance.Options
	// State is empty if none was given and the user has no home.
	State               string
	HistoryMaxAge       time.Duration
	HistoryMaxMoves     int
	LogFormat           LogFormat
	LogLevel            slog.Level
	Kubeconfig, Context string

	// Ignored holds the faults in settings that the command does not need.
	Ignored []error
	// given names the settings that a flag, a variable or the file gave.
	given map[string]bool
}

// LogFormat is how log lines are written.
type LogFormat string

// The log formats.
const (
	LogText LogFormat = "text"
	LogJSON LogFormat = "json"
)

// Scope says which commands have a flag for a setting. All of them accept it in the environment and the file.
// The leader publishes those of Policy in the cluster, so none of them may be a path or a credential.
type Scope int

// The scopes.
const (
	Everywhere Scope = iota
	Policy
	Run
)

type setting struct {
	name  string
	scope Scope
	// preset is the default, as a user would write it.
	preset string
	help   string
	value  value
}

// table lists the settings, each bound to its field of s.
func (s *Settings) table() []setting {
	p := &s.Policy
	return []setting{
		{"all", Policy, "false", "Treat every workload as critical", boolean(&p.All)},
		{"critical-namespaces", Policy, "", "Namespaces, besides kube-system, whose workloads are critical", list(&p.Namespaces, ",", name(validation.IsDNS1123Label))},
		{"critical-selector", Policy, "", "Workloads are critical if their labels, or their pods', match this", selector(&p.Selector)},
		{"critical-priority", Policy, "2000000000", "Workloads of this priority or higher are critical", number(&p.Priority, math.MinInt32, math.MaxInt32)},
		{"only-namespaces", Policy, "", "Move pods only in these namespaces, whatever else is critical", list(&p.OnlyNamespaces, ",", name(validation.IsDNS1123Label))},
		{"exclude-namespaces", Policy, "", "Move no pod in these namespaces, however critical", list(&p.ExcludeNamespaces, ",", name(validation.IsDNS1123Label))},
		{"exclude-selector", Policy, "", "Leave out workloads whose labels, or whose pods', match this, however critical", selector(&p.ExcludeSelector)},
		{"movable-selector", Policy, "", "Treat workloads whose labels, or whose pods', match this as marked respread.io/movable", selector(&p.MovableSelector)},
		{"primary-selectors", Policy, "", "Never move a pod that matches one of these label selectors", list(&p.PrimarySelectors, ";", parseSelector)},
		{"any-architecture", Policy, "false", "Take every image to run on every CPU architecture", boolean(&p.AnyArchitecture)},
		{"scheduler-names", Policy, strings.Join(rebalance.DefaultPolicy().SchedulerNames, ","), "Names that mean the ordinary scheduler, besides default-scheduler", list(&p.SchedulerNames, ",", name(validation.IsQualifiedName))},
		{"topology-keys", Policy, "", "Node labels to spread over, besides the zone and the node", list(&p.TopologyKeys, ",", name(validation.IsQualifiedName))},
		{"settle", Policy, "2m", "Leave a workload or node alone until it has been Ready this long", duration(&p.Settle, 0)},
		{"steer", Policy, "true", "Steer the replacement to a better node", boolean(&p.Steer)},
		{"steer-with", Policy, "taints", "How to steer: taints on other nodes, or a scheduling gate on the replacement", choice(&p.SteerWith, "way", rebalance.SteerTaints, rebalance.SteerGate)},
		{"steer-limit", Policy, "20", "The most nodes to taint for one move", number(&p.SteerLimit, 1, 100)},
		{"strategy", Policy, "auto", "How to move a replica: surge starts its replacement first, evict does not, and auto surges where it can", choice(&p.Strategy, "name", state.Auto, state.Evict, state.Surge)},
		{"max-moves-per-hour", Policy, "20", "The most evictions in any hour; 0 allows none", number(&p.MovesPerHour, 0, 1000)},
		{"restack-limit", Policy, "3", "Back off from a workload whose layout gets worse again this often in a day; 0 never does", number(&p.RestackLimit, 0, math.MaxInt32)},
		{"order-scale-down", Policy, "true", "Set pod-deletion-cost on replicas, so that a scale-down keeps the spread", boolean(&p.OrderScaleDown)},
		{"halt", Policy, "cluster", "What a stalled move stops: the whole cluster, or its own namespace", choice(&p.Halt, "scope", rebalance.HaltCluster, rebalance.HaltNamespace)},
		{"windows", Policy, "", `Start moves only at these times, such as "Mon-Fri 22:00-06:00 Europe/Berlin"`, list(&p.Windows, ";", rebalance.ParseWindow)},

		{"once", Run, "false", "Move until nothing is left to do, then exit", boolean(&s.Once)},
		{"dry-run", Run, "false", "Only log the moves; write nothing to the cluster", boolean(&s.DryRun)},
		{"pause", Run, "30s", "The wait between moves", duration(&s.Pause, 0)},
		{"move-timeout", Run, "10m", "A replacement that is not available after this long halts all moves", duration(&s.MoveTimeout, time.Millisecond)},
		{"interval", Run, "5m", "Judge every workload anew this often, even when nothing changes", duration(&s.Interval, time.Millisecond)},
		{"backoff", Run, "30m", "The first back-off after a move that gained nothing; after a refusal, a thirtieth of it", duration(&s.Backoff, time.Millisecond)},
		{"lease-duration", Run, "15s", "How long a standby waits for a silent leader, in whole seconds", leaseDuration(&s.LeaseDuration)},
		{"listen", Run, "", "Serve /metrics, /healthz and /readyz here, such as :8080", scalar(&s.Listen, "address", parseAddress)},
		{"webhook-listen", Run, "", "Serve the webhook on evictions here, such as :8443", scalar(&s.Webhook.Listen, "address", parseAddress)},
		{"webhook-cert-dir", Run, "", "The folder with the webhook's tls.crt and tls.key", scalar(&s.Webhook.CertDir, "folder", expandHome)},
		{"webhook-hold", Run, "90s", "The longest time for which the webhook holds an eviction", duration(&s.Webhook.Hold, time.Second)},
		{"history-max-age", Run, "2160h", "Drop older moves from the history; 0s keeps them", duration(&s.HistoryMaxAge, 0)},
		{"history-max-moves", Run, "10000", "The most moves of one cluster to keep in the history", number(&s.HistoryMaxMoves, 1, math.MaxInt32)},

		{"state", Everywhere, "", "The history file; by default respread/history.db in the user's state directory", scalar(&s.State, "file", parseStatePath)},
		{"lock-namespace", Everywhere, "kube-system", "Where the Lease and the journal are; the same for all who work on a cluster", scalar(&s.LockNamespace, "name", name(validation.IsDNS1123Label))},
		{"log-format", Everywhere, "text", "How to write the log: text or json", choice(&s.LogFormat, "format", LogText, LogJSON)},
		{"log-level", Everywhere, "info", "The least severe lines to log: debug, info, warn or error", logLevel(&s.LogLevel)},
		{"kubeconfig", Everywhere, "", "The kubeconfig; by default $KUBECONFIG, ~/.kube/config or the pod's service account", scalar(&s.Kubeconfig, "file", expandHome)},
		{"context", Everywhere, "", "The kubeconfig's context to use", scalar(&s.Context, "name", func(text string) (string, error) { return text, nil })},
	}
}
