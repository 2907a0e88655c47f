package scheduling

import (
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster/localdata"
)

// HostData names a volume through which the victim can write to its node's own disk, or is "".
func (r *Replacement) HostData() string {
	if name := r.Victim.LocalVolume(localdata.HostPath); name != "" {
		return "hostPath volume " + name
	}
	if name := r.cluster.HostPathClaim(r.Victim); name != "" {
		return "the hostPath volume of PersistentVolumeClaim " + name
	}
	return ""
}

// ScratchData names the emptyDirs that hold the victim's data, as "emptyDir volume NAME", or is "".
func (r *Replacement) ScratchData() string {
	names := r.workload.EmptyDirsWithData(r.Victim)
	if len(names) == 0 {
		return ""
	}
	return "emptyDir volume " + strings.Join(names, " and emptyDir volume ")
}
