package scheduling

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// MayFailToStart reports whether any node can have a StartFailure.
func (r *Replacement) MayFailToStart() bool {
	return len(r.systems.Names) > 1 || len(r.drivers()) > 0 || len(r.runtime) > 0
}

// StartFailure returns why the replacement could not start on a node to which the scheduler would bind it all the same.
func (r *Replacement) StartFailure(host *cluster.Host) Rejection {
	here, there := r.systems.Of(r.Source), r.systems.Of(host)
	if here != there && here != nodeset.Nowhere && there != nodeset.Nowhere {
		return Rejection{reason.OtherOS, "its operating system is ", r.systems.Names[there]}
	}
	if rejection := r.missingDriver(host); !rejection.Fits() {
		return rejection
	}
	return r.missingRuntimeSupport(host)
}

func (r *Replacement) splitByStartFailures(classes *nodeset.Partition) {
	if r.Source != nil && len(r.systems.Names) > 1 {
		classes.SplitAround(r.systems, r.Source)
	}
	for _, driver := range r.drivers() {
		runs := func(host *cluster.Host) bool { return r.cluster.runsDriver(host, driver) }
		classes.Split(r.cluster.nodesWith(trait{"driver", driver}, runs))
	}
}

func (r *Replacement) missingDriver(host *cluster.Host) Rejection {
	for _, driver := range r.drivers() {
		if r.cluster.runsDriver(r.Source, driver) && !r.cluster.runsDriver(host, driver) {
			return Rejection{reason.VolumeDriver, "it does not run the volume driver ", driver}
		}
	}
	return Rejection{}
}

// drivers returns the CSI drivers of the pod's claims and inline volumes.
func (r *Replacement) drivers() []string {
	var drivers []string
	for _, claim := range r.claims() {
		drivers = append(drivers, r.cluster.handleOf(claim.key).driver)
	}
	for i := range r.Pod.Spec.Volumes {
		if csi := r.Pod.Spec.Volumes[i].CSI; csi != nil {
			drivers = append(drivers, csi.Driver)
		}
	}
	return drivers
}

func (c *Cluster) runsDriver(host *cluster.Host, driver string) bool {
	node := c.CSINodes.Get(cluster.Key{Name: host.Name})
	if node == nil {
		return false
	}
	_, runs := node.Limits[driver]
	return runs
}
