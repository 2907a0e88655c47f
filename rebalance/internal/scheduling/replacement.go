package scheduling

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/resource"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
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
	systems         *nodeset.Level
	// selects is the nodes that the node selector and node affinity allow.
	selects nodeset.Set
	// tolerated is nil until tolerance is asked.
	tolerated        *tolerance
	attracts, repels []cluster.Term
	repelledBy       []repeller
	spreads          []spreadRule
	refusal          *reason.Why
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
	m.resize()
	m.applyRuntimeClass()
	keepTopology(&m.Pod.Spec, workload.KeptTopology, c.HostOf(victim))
	m.requests = cluster.NewResources(resource.PodRequests(m.Pod, resource.PodResourcesOptions{}))
	m.defaultRequests = usageOfDefaults(cluster.DefaultRequestsOf(m.Pod))
	m.ports, m.systems = victim.HostPorts, c.Level(corev1.LabelOSStable)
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
	m.Pod.Spec.TopologySpreadConstraints, m.spreads = constraints, nil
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

// resize raises each request to the template's, since the victim may have been
// resized, and fills in the defaults of LimitRanges, which may be newer than it.
func (m *model) resize() {
	for container := range podspec.Containers(&m.Pod.Spec) {
		asked := container.Resources
		if original := m.templateContainer(container.Name); original != nil {
			asked = original.Resources
			raiseTo(&container.Resources, asked)
		}
		for _, limitRange := range m.namespace.LimitRanges {
			for _, item := range limitRange.Items {
				if item.Type == corev1.LimitTypeContainer {
					applyDefaults(&container.Resources, asked, item)
				}
			}
		}
	}
	if m.template != nil && m.template.Spec.Resources != nil && m.Pod.Spec.Resources != nil {
		raise(&m.Pod.Spec.Resources.Requests, m.template.Spec.Resources.Requests)
		raise(&m.Pod.Spec.Resources.Limits, m.template.Spec.Resources.Limits)
	}
}

func (m *model) templateContainer(name string) *corev1.Container {
	if m.template == nil {
		return nil
	}
	return podspec.ContainerNamed(&m.template.Spec, name)
}

func raiseTo(resources *corev1.ResourceRequirements, asked corev1.ResourceRequirements) {
	// The API server takes a limit as the request where none is given.
	requests := corev1.ResourceList{}
	maps.Copy(requests, asked.Limits)
	maps.Copy(requests, asked.Requests)
	raise(&resources.Requests, requests)
	raise(&resources.Limits, asked.Limits)
}

func applyDefaults(resources *corev1.ResourceRequirements, asked corev1.ResourceRequirements, item corev1.LimitRangeItem) {
	for name, quantity := range item.DefaultRequest {
		if !has(asked.Requests, name) && !has(asked.Limits, name) {
			raise(&resources.Requests, corev1.ResourceList{name: quantity})
		}
	}
	for name, quantity := range item.Default {
		if has(asked.Limits, name) {
			continue
		}
		// The victim's limit is an older default, unless something that runs after the
		// defaults, such as a vertical autoscaler, has raised both it and the request.
		if request, original := resources.Requests[name], asked.Requests[name]; request.Cmp(original) <= 0 || request.Cmp(item.DefaultRequest[name]) <= 0 {
			delete(resources.Limits, name)
		}
		raise(&resources.Limits, corev1.ResourceList{name: quantity})
	}
}

func has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, ok := list[name]
	return ok
}

func raise(list *corev1.ResourceList, floor corev1.ResourceList) {
	for name, quantity := range floor {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		if current, ok := (*list)[name]; !ok || current.Cmp(quantity) < 0 {
			(*list)[name] = quantity
		}
	}
}

// applyRuntimeClass adds what the class has gained since the victim was admitted.
func (m *model) applyRuntimeClass() {
	spec := &m.Pod.Spec
	if spec.RuntimeClassName == nil {
		return
	}
	class := m.cluster.RuntimeClasses[cluster.Key{Name: *spec.RuntimeClassName}]
	if class == nil {
		return
	}
	raise(&spec.Overhead, class.Overhead.PodFixed)
	spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
	if spec.NodeSelector == nil {
		spec.NodeSelector = map[string]string{}
	}
	maps.Copy(spec.NodeSelector, class.Scheduling.NodeSelector)
}
