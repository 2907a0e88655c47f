package planner

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/window"
	"github.com/respread/respread/state"
)

// Policy says what to look after, and how.
type Policy struct {
	// All makes every workload critical.
	All bool
	// Namespaces are critical besides kube-system.
	Namespaces []string
	// Selector, unless nil, makes a workload critical by its own or its pods' labels.
	Selector labels.Selector
	// Priority is the lowest pod priority that makes a workload critical.
	Priority int32
	// TopologyKeys are levels besides the node and the zone.
	TopologyKeys []string
	// Settle is how long replicas and target nodes must have been Ready.
	Settle time.Duration
	// Steer allows steering the replacement. SteerWith is how, and empty means
	// taints, which go on up to SteerLimit nodes for the length of a move.
	Steer      bool
	SteerWith  Steering
	SteerLimit int
	// Strategy applies to workloads that name none.
	Strategy state.Strategy
	// MovesPerHour limits accepted evictions. Zero allows none.
	MovesPerHour int
	// RestackLimit is the number of times in a day at which a workload that is
	// co-located again has to wait. Zero means never.
	RestackLimit int
	// OrderScaleDown has deletion costs written, so that a scale-down keeps the spread.
	OrderScaleDown bool
	// Windows, if there are any, are the only times at which a move may start.
	Windows []window.Window

	// OnlyNamespaces, ExcludeNamespaces and ExcludeSelector, unless empty, win over all that makes a workload critical.
	OnlyNamespaces, ExcludeNamespaces []string
	ExcludeSelector                   labels.Selector
	// Only, unless zero, is the one workload to look after, critical or not.
	Only state.Workload
	// MovableSelector, unless nil, stands for the movable mark on the workloads that it matches.
	MovableSelector labels.Selector
	// PrimarySelectors match pods that never move, besides those with a well-known label.
	PrimarySelectors []labels.Selector
	// AnyArchitecture takes every image to run on every CPU architecture.
	AnyArchitecture bool
	// SchedulerNames mean the ordinary scheduler, besides its own name.
	SchedulerNames []string
	// Halt is what a stalled move stops. Empty means the cluster.
	Halt HaltScope
}

// Steering is a way of getting a replacement to a target.
type Steering string

// The ways of steering.
const (
	// SteerTaints puts a soft taint on other nodes.
	SteerTaints Steering = "taints"
	// SteerGate has admission hold the replacement back, and nominates its node.
	SteerGate Steering = "gate"
)

// Gates reports whether replacements are steered with the gate.
func (p Policy) Gates() bool { return p.Steer && p.SteerWith == SteerGate }

// HaltScope is what a stalled move stops.
type HaltScope string

// The scopes of a halt.
const (
	HaltCluster   HaltScope = "cluster"
	HaltNamespace HaltScope = "namespace"
)

// systemPriority is that of system-cluster-critical, the lower of the two system classes.
const systemPriority = 2_000_000_000

// DefaultPolicy returns the policy of a respread with no settings.
func DefaultPolicy() Policy {
	return Policy{
		Priority: systemPriority, Settle: 2 * time.Minute, Steer: true, SteerWith: SteerTaints, SteerLimit: 20, OrderScaleDown: true,
		Strategy: state.Auto, MovesPerHour: 20, RestackLimit: 3, Halt: HaltCluster, SchedulerNames: mark.Scheduler.Keys(),
	}
}
