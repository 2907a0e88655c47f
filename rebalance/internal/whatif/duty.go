package whatif

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// duty is something that works only while enough of its pods serve: a workload, a group of them, or the Service of some webhooks.
type duty struct {
	pods []*cluster.Pod
	// majority is how many it needs, or 0 if one will do.
	majority int
	// group names a group of several workloads.
	group    string
	webhooks []string
}

func (w *world) findDuties() {
	w.duties = map[*cluster.Pod][]*duty{}
	add := func(d *duty) *duty {
		for _, pod := range d.pods {
			w.duties[pod] = append(w.duties[pod], d)
		}
		return d
	}
	for _, workload := range w.Workloads {
		if workload != workload.Members()[0] {
			continue
		}
		d := &duty{majority: w.Majority(workload)}
		for _, member := range workload.Members() {
			if !member.Deleting {
				d.pods = append(d.pods, member.Replicas...)
			}
		}
		if workload.Group != nil {
			d.group = workload.Group.Name
		}
		add(d)
	}
	services := map[cluster.Key]*duty{}
	for _, hook := range w.Webhooks {
		if services[hook.Service] == nil {
			pods, _ := w.Backends(hook.Service)
			services[hook.Service] = add(&duty{pods: pods})
		}
		if d := services[hook.Service]; !slices.Contains(d.webhooks, hook.Name) {
			d.webhooks = append(d.webhooks, hook.Name)
		}
	}
}

// dip is how many of a duty's pods serve before the event, and at the worst moment.
type dip struct {
	*duty
	before, lowest int
	// first is the first of its pods that the event touched.
	first *cluster.Pod
}

// watch must be called before a pod stops serving, and measure afterwards.
func (p *play) watch(pod *cluster.Pod) {
	for _, d := range p.duties[pod] {
		if p.dips[d] == nil {
			serving := p.serving(d)
			p.dips[d] = &dip{duty: d, before: serving, lowest: serving, first: pod}
			p.watched = append(p.watched, p.dips[d])
		}
	}
}

func (p *play) measure(pods []*cluster.Pod) {
	seen := map[*duty]bool{}
	for _, pod := range pods {
		for _, d := range p.duties[pod] {
			if !seen[d] {
				seen[d], p.dips[d].lowest = true, min(p.dips[d].lowest, p.serving(d))
			}
		}
	}
}

func (p *play) serving(d *duty) (count int) {
	for _, pod := range d.pods {
		if p.serves(pod) {
			count++
		}
	}
	return count
}

// need is how many pods keep it as good as it was.
func (d *dip) need() int {
	if d.before < d.majority {
		return 1
	}
	return max(1, d.majority)
}

// fails reports whether the event stops something that worked.
func (d *dip) fails() bool { return d.before > 0 && d.lowest < d.need() }

func (d *dip) why() reason.Why {
	subject := "it"
	if d.group != "" {
		subject = "group " + d.group
	}
	switch {
	case len(d.webhooks) > 0:
		return webhookDown.Because("webhook %s, which fails closed, has no pod", strings.Join(d.webhooks, ", "))
	case d.lowest == 0:
		return noReplica.Because("%s has no available replica", subject)
	}
	return noMajority.Because("%s has only %d of the %d replicas that make its majority", subject, d.lowest, d.majority)
}

// outage says how a duty fails, and whether and when it works again.
func (p *play) outage(d *dip) Outage {
	outage := Outage{Problem: p.problem(d.first, d.why())}
	outage.Pod = ""
	var delays []int
	for _, pod := range d.pods {
		if e := p.byPod[pod]; e != nil && p.serves(pod) {
			delays = append(delays, p.delay(e))
		} else if p.serves(pod) {
			delays = append(delays, 0)
		}
	}
	if outage.ComesBack = len(delays) >= d.need(); outage.ComesBack {
		slices.Sort(delays)
		outage.AfterSeconds = delays[d.need()-1]
	}
	switch {
	case !outage.ComesBack:
		outage.Message += ", and does not come back by itself"
	case outage.AfterSeconds == 0:
		outage.Message += " until replacements have started"
	default:
		const minute = 60
		outage.Message += fmt.Sprintf(" for about %d min", (outage.AfterSeconds+minute/2)/minute)
	}
	return outage
}
