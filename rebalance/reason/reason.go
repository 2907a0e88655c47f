// Package reason holds the codes with which respread says why. Users match on
// them in logs, Events, metrics and JSON, so a code is never renamed.
package reason

import "fmt"

// Code names a cause. The zero value means that nothing is in the way.
type Code string

// Why a workload's layout is left as it is.
const (
	SingleReplica        Code = "single-replica"
	AlreadyEven          Code = "already-even"
	WouldUnbalance       Code = "would-unbalance"
	UnknownController    Code = "unknown-controller"
	UnreadableController Code = "unreadable-controller"
	Excluded             Code = "excluded"
)

// Why the workload cannot spare a replica now.
const (
	Rollout         Code = "rollout"
	Scaling         Code = "scaling"
	Unavailable     Code = "unavailable"
	Settling        Code = "settling"
	BackingOff      Code = "backing-off"
	StartFailed     Code = "start-failed"
	KeepsRestacking Code = "keeps-restacking"
)

// Why a pod stays.
const (
	OptedOut        Code = "opted-out"
	PackedOnPurpose Code = "packed-on-purpose"
	HostPath        Code = "host-path"
	EmptyDir        Code = "empty-dir"
	OnDelete        Code = "on-delete"
	RestartsOthers  Code = "restarts-others"
	Primary         Code = "primary"
	InvalidWindows  Code = "invalid-windows"
	SourceDraining  Code = "source-draining"
	BudgetExhausted Code = "budget-exhausted"
	BudgetStale     Code = "budget-stale"
	BudgetOverlap   Code = "budget-overlap"
)

// Why the replacement would not help.
const (
	OtherRevision     Code = "other-revision"
	QuotaExceeded     Code = "quota-exceeded"
	AdmissionRefused  Code = "admission-refused"
	Unpredictable     Code = "unpredictable"
	NoTarget          Code = "no-target"
	BadNodeRisk       Code = "bad-node-risk"
	Outvoted          Code = "outvoted"
	UnknownStrategy   Code = "unknown-strategy"
	SurgeNotPermitted Code = "surge-not-permitted"
)

// Why nothing moves anywhere.
const (
	ClusterUnhealthy Code = "cluster-unhealthy"
	OutsideWindow    Code = "outside-window"
	HourlyLimit      Code = "hourly-limit"
	Suspended        Code = "suspended"
	Halted           Code = "halted"
	JournalLost      Code = "journal-lost"
	MoveInFlight     Code = "move-in-flight"
	DrainInProgress  Code = "drain-in-progress"
)

// Why a node is no place for a critical replica, whatever the scheduler thinks.
const (
	NotReady          Code = "not-ready"
	NodeSettling      Code = "node-settling"
	Pressure          Code = "pressure"
	Cordoned          Code = "cordoned"
	Virtual           Code = "virtual"
	BeingRemoved      Code = "being-removed"
	StaleTaint        Code = "stale-taint"
	OtherOS           Code = "other-os"
	OtherArchitecture Code = "other-architecture"
	VolumeDriver      Code = "volume-driver"
	RuntimeHandler    Code = "runtime-handler"
)

// Which rule keeps the replacement off a node.
const (
	NodeName        Code = "node-name"
	NodeAffinity    Code = "node-affinity"
	Taint           Code = "taint"
	Resources       Code = "resources"
	HostPort        Code = "host-port"
	PodAffinity     Code = "pod-affinity"
	PodAntiAffinity Code = "pod-anti-affinity"
	TopologySpread  Code = "topology-spread"
	VolumeAffinity  Code = "volume-affinity"
	VolumeZone      Code = "volume-zone"
	VolumeLimit     Code = "volume-limit"
	VolumeInUse     Code = "volume-in-use"
	NodeFeature     Code = "node-feature"
)

// What a move to a node would do to the layout.
const (
	Source     Code = "source"
	NoBetter   Code = "no-better"
	Harms      Code = "harms"
	LesserGain Code = "lesser-gain"
	LastResort Code = "last-resort"
	Wanted     Code = "wanted"
)

// Why is a code with a sentence that names the object in the way.
type Why struct {
	Code    Code
	Message string
}

// IsInProgress reports whether a hold is for something that Kubernetes or respread is in the middle of, and that ends by itself.
func (c Code) IsInProgress() bool {
	switch c {
	case MoveInFlight, Rollout, Scaling, Unavailable, BudgetStale:
		return true
	default:
		return false
	}
}

// Because returns a Why with a formatted sentence.
func (c Code) Because(format string, args ...any) Why {
	return Why{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Blocks reports whether anything is in the way.
func (w Why) Blocks() bool { return w.Code != "" }
