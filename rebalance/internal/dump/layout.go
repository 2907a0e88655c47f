package dump

import (
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Objects are found by what they say they are, wherever they lie. This file holds the little
// that has to be known of the tools which write bundles, and of the paths that give each away.

// namespaceFiles match a file that a tool writes for each namespace that it covers, even an empty one.
var namespaceFiles = []*regexp.Regexp{
	// Troubleshoot: replicatedhq/troubleshoot, pkg/collect/cluster_resources.go
	regexp.MustCompile(`(?:^|/)cluster-resources/pods/([^/]+)\.json$`),
	// Rancher, Harvester and Longhorn: rancher/support-bundle-kit, pkg/manager/collectors
	regexp.MustCompile(`(?:^|/)yamls/namespaced/([^/]+)/v1/(?:pods|serviceaccounts)\.yaml$`),
	// OpenShift must-gather: openshift/oc, pkg/cli/admin/inspect/namespace.go
	regexp.MustCompile(`(?:^|/)namespaces/([^/]+)/core/pods\.yaml$`),
	// kubectl cluster-info dump: k8s.io/kubectl, pkg/cmd/clusterinfo/clusterinfo_dump.go
	regexp.MustCompile(`([^/]+)/replication-controllers\.(?:json|yaml)$`),
}

var (
	rancherFile      = regexp.MustCompile(`(?:^|/)yamls/(?:cluster|namespaced)/`)
	mustGatherFile   = regexp.MustCompile(`(?:^|/)cluster-scoped-resources/`)
	troubleshootFile = regexp.MustCompile(`(?:^|/)cluster-resources/([^/.]+)(?:/[^/]+)?\.json$`)
)

// troubleshootNames holds the files and folders that Troubleshoot does not name for their resource.
var troubleshootNames = map[string]*cluster.Kind{"pvs": cluster.Volumes, "pvcs": cluster.Claims, "resource-quota": cluster.Quotas}

// quirks says how one file differs from what kubectl writes.
type quirks struct {
	// quotesNulls is true for Rancher's tool, which writes "null" for every null and every empty string.
	quotesNulls bool
	// bareItems, unless nil, is the kind of the items in an array that do not say what they are.
	// Troubleshoot writes chosen namespaces like that, and its early releases wrote every kind so.
	bareItems *cluster.Kind
}

// layout is what the paths of a dump's files show. Its zero value has seen none.
type layout struct {
	// covered holds the namespaces for which a tool wrote files.
	covered      []string
	isMustGather bool
}

// observe takes the path, with slashes, of a file that is about to be read.
func (l *layout) observe(path string) quirks {
	for _, pattern := range namespaceFiles {
		if match := pattern.FindStringSubmatch(path); match != nil {
			l.covered = append(l.covered, match[1])
		}
	}
	if mustGatherFile.MatchString(path) {
		l.isMustGather = true
	}
	return quirks{quotesNulls: rancherFile.MatchString(path), bareItems: troubleshootKind(path)}
}

func troubleshootKind(path string) *cluster.Kind {
	match := troubleshootFile.FindStringSubmatch(path)
	if match == nil {
		return nil
	}
	for _, kind := range cluster.Kinds {
		if kind.Resource == strings.ReplaceAll(match[1], "-", "") {
			return kind
		}
	}
	return troubleshootNames[match[1]]
}

// dropSamples forgets the kinds of which a must-gather has only the few objects that an operator refers to.
// A pod that names any other would be taken for one that cannot be created again.
func (l *layout) dropSamples(store *cluster.Store) {
	if !l.isMustGather {
		return
	}
	for _, kind := range []*cluster.Kind{cluster.ServiceAccounts, cluster.PriorityClasses, cluster.RuntimeClasses} {
		store.Drop(kind, "")
	}
}

// leftOut returns namespaces that the cluster has and the tool did not cover. There may be more,
// which a bundle does not even name. It returns none for a dump that no known tool laid out.
func (l *layout) leftOut(snapshot *cluster.Snapshot) []string {
	if len(l.covered) == 0 {
		return nil
	}
	// The API server keeps these in being.
	namespaces := sets.New(metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic)
	for name, namespace := range snapshot.Namespaces {
		if !namespace.Terminating {
			namespaces.Insert(name)
		}
	}
	namespaces.Delete(l.covered...)
	for key := range snapshot.Pods.All() {
		namespaces.Delete(key.Namespace)
	}
	return sets.List(namespaces)
}
