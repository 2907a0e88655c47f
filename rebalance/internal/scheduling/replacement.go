package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/resource"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/admission"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// Replacement is the pod that a controller will create when the victim goes.
type Replacement struct {
	*model
	Victim *cluster.Pod
	// Source is where the victim is.
	Source *cluster.Host
}

// model is the part of a replacement that is the same for replicas of one shape and labels.
type model struct {
	cluster   *Cluster
	workload  *cluster.Workload
	namespace *cluster.Namespace
	// Pod is the victim as it was admitted, with what admission would now change.
	Pod *corev1.Pod
	// template is nil where the controller is only inferred.
	template *corev1.Pod
	requests cluster.Resources
	// defaultRequests is what scoring adds to the requests.
	defaultRequests usage
	ports           []corev1.ContainerPort
	// systems groups the nodes by operating system.
	systems *nodeset.Level
	// selects is the nodes that the node selector and node affinity allow.
	selects nodeset.Set
	// tolerated is nil until tolerance is asked.
	tolerated *tolerance
	// attracts and repels are the pod's required affinity and anti-affinity, and repelledBy that of other pods.
	attracts, repels []cluster.Term
	repelledBy       []repeller
	spreads          []spreadRule
	// refusal is nil until Refusal is asked.
	refusal *reason.Why
	// features is nil if the scheduler demands none.
	features *nodedeclaredfeatures.FeatureSet
	runtime  []cluster.RuntimeSupport
}

// Replacement returns the replacement of a workload's replica, which must be on a node.
func (c *Cluster) Replacement(workload *cluster.Workload, victim *cluster.Pod) *Replacement {
	m := &model{cluster: c, workload: workload, namespace: c.Namespaces[victim.Namespace], Pod: victim.Admitted.Decode()}
	m.Pod.Labels = victim.Labels.Set
	if workload.Template != "" {
		m.template = workload.Template.Decode()
		m.Pod.Spec.NodeName = m.template.Spec.NodeName
	}
	admission.Resize(m.namespace, m.Pod, m.template)
	admission.ApplyRuntimeClass(c.Snapshot, &m.Pod.Spec)
	keepTopology(&m.Pod.Spec, workload.KeptTopology, c.HostOf(victim))
	m.requests = cluster.NewResources(resource.PodRequests(m.Pod, resource.PodResourcesOptions{}))
	m.defaultRequests = usageOfDefaults(cluster.DefaultRequestsOf(m.Pod))
	m.ports = victim.HostPorts
	m.systems = c.Level(corev1.LabelOSStable)
	m.selects = c.selection(&m.Pod.Spec)
	m.runtime = m.runtimeNeeds()
	m.readFeatures()
	m.readAffinity()
	m.readSpreads()
	return &Replacement{model: m, Victim: victim, Source: c.HostOf(victim)}
}

// For returns the replacement of another replica, or of the same one after a
// move, and saves the work that the two have in common.
func (r *Replacement) For(victim *cluster.Pod) *Replacement {
	if victim.Shape != r.Victim.Shape || victim.Labels != r.Victim.Labels || r.workload.KeptTopology != nil {
		return r.cluster.Replacement(r.workload, victim)
	}
	return &Replacement{model: r.model, Victim: victim, Source: r.cluster.HostOf(victim)}
}

// WithSpreads returns the replacement as it would be with other topologySpreadConstraints.
func (r *Replacement) WithSpreads(constraints []corev1.TopologySpreadConstraint) *Replacement {
	m := *r.model
	m.Pod = new(*m.Pod)
	m.Pod.Spec.TopologySpreadConstraints = constraints
	m.spreads = nil
	m.readSpreads()
	return &Replacement{model: &m, Victim: r.Victim, Source: r.Source}
}

// victimRequests returns the room that the victim takes.
func (r *Replacement) victimRequests() cluster.Resources {
	if r.cluster.Moved(r.Victim) {
		return r.requests
	}
	return r.Victim.Requests
}
