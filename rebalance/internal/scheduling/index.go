package scheduling

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// SelectedPods yields the pods that a term selects, bound or not, in no order.
func (c *Cluster) SelectedPods(term cluster.Term) iter.Seq[*cluster.Pod] {
	if c.OnSelect != nil {
		c.OnSelect(term.Selector)
	}
	return func(yield func(*cluster.Pod) bool) {
		for _, namespace := range c.covered(term) {
			for _, pod := range c.candidates(namespace, term.Selector) {
				if term.Selector.Matches(pod.Labels.Set) && !yield(pod) {
					return
				}
			}
		}
	}
}

// covered returns the namespaces in which a term selects pods.
func (c *Cluster) covered(term cluster.Term) []*cluster.Namespace {
	if term.NamespaceSelector == nil && len(term.Namespaces) == 1 {
		if namespace := c.Namespaces[term.Namespaces[0]]; namespace != nil {
			return []*cluster.Namespace{namespace}
		}
		return nil
	}
	var covered []*cluster.Namespace
	for _, namespace := range c.Namespaces {
		if term.Covers(namespace) {
			covered = append(covered, namespace)
		}
	}
	return covered
}

// candidates narrows a namespace's pods by the selector's requirement that the fewest of them meet.
func (c *Cluster) candidates(namespace *cluster.Namespace, selector labels.Selector) []*cluster.Pod {
	fewest := namespace.Pods
	for key, values := range selectors.RequiredLabels(selector) {
		index := c.podsByLabel(namespace, key)
		count := 0
		for _, value := range values {
			count += len(index[value])
		}
		if count < len(fewest) {
			fewest = index[values[0]]
			for _, value := range values[1:] {
				fewest = append(slices.Clip(fewest), index[value]...)
			}
		}
	}
	return fewest
}

func (c *Cluster) podsByLabel(namespace *cluster.Namespace, label string) map[string][]*cluster.Pod {
	key := cluster.Key{Namespace: namespace.Name, Name: label}
	if c.byLabel[key] == nil {
		index := map[string][]*cluster.Pod{}
		for _, pod := range namespace.Pods {
			if value, ok := pod.Labels.Set[label]; ok {
				index[selectors.AnyValue] = append(index[selectors.AnyValue], pod)
				if value != selectors.AnyValue {
					index[value] = append(index[value], pod)
				}
			}
		}
		c.byLabel[key] = index
	}
	return c.byLabel[key]
}

// termIndex finds the few items whose terms may select a pod. They are filed under
// each namespace that they name, or under "" if they select namespaces by label.
type termIndex[T any] map[string]selectors.Index[T]

func (index termIndex[T]) add(term cluster.Term, item T) {
	namespaces := []string{""}
	if term.NamespaceSelector == nil {
		namespaces = slices.Compact(slices.Sorted(slices.Values(term.Namespaces)))
	}
	for _, name := range namespaces {
		if index[name] == nil {
			index[name] = selectors.Index[T]{}
		}
		index[name].Add(term.Selector, item)
	}
}

func (index termIndex[T]) candidates(namespace *cluster.Namespace, set labels.Set) []T {
	return append(index[namespace.Name].Candidates(set), index[""].Candidates(set)...)
}

// repeller is an anti-affinity term with the pods that carry it.
type repeller struct {
	cluster.Term
	pods []*cluster.Pod
}

// repelling returns the terms of other pods that select a pod with these labels.
func (c *Cluster) repelling(namespace *cluster.Namespace, set labels.Set) []repeller {
	if c.repellers == nil {
		c.repellers = termIndex[repeller]{}
		for shape, pods := range c.ByShapeWithRules() {
			for _, term := range shape.AntiAffinity {
				c.repellers.add(term, repeller{term, pods})
			}
		}
	}
	return slices.DeleteFunc(c.repellers.candidates(namespace, set), func(r repeller) bool { return !r.Matches(namespace, set) })
}

func (c *Cluster) usersOf(claim cluster.Key) []*cluster.Pod {
	if c.claimUsers[claim.Namespace] == nil {
		users := map[string][]*cluster.Pod{}
		for _, pod := range c.Pods.In(claim.Namespace) {
			for _, name := range pod.Claims {
				users[name] = append(users[name], pod)
			}
		}
		c.claimUsers[claim.Namespace] = users
	}
	return c.claimUsers[claim.Namespace][claim.Name]
}

func (c *Cluster) usersOfPort(number int32) []*cluster.Pod {
	if c.portUsers == nil {
		c.portUsers = map[int32][]*cluster.Pod{}
		for shape, pods := range c.ByShapeWithRules() {
			for _, port := range shape.HostPorts {
				c.portUsers[port.HostPort] = append(c.portUsers[port.HostPort], pods...)
			}
		}
	}
	return c.portUsers[number]
}

func (c *Cluster) attachedTo(host *cluster.Host) []*cluster.Volume {
	if c.attachments == nil {
		c.attachments = map[string][]*cluster.Volume{}
		for _, attachment := range c.Attachments.All() {
			if volume := c.Volumes.Get(cluster.Key{Name: attachment.Volume}); volume != nil {
				c.attachments[attachment.Node] = append(c.attachments[attachment.Node], volume)
			}
		}
	}
	return c.attachments[host.Name]
}
