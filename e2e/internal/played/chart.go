package played

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/tools"
)

// Release is a rendering of the chart, whose ServiceAccount respread can act as.
type Release string

// The releases. A name that holds the chart's is also the account's.
const (
	Default Release = "respread"
	NoSteer Release = "respread-no-steer"
	// Evict may not patch pods, like the account of a release from before surges were the default.
	Evict Release = "respread-evict"
	// CostsOnly may patch pods for their deletion costs, but may not surge.
	CostsOnly Release = "respread-costs-only"
	Surge     Release = "respread-surge"
	// These two need InstallGate.
	Gate      Release = "respread-gate"
	GateSurge Release = "respread-gate-surge"
)

const releaseNamespace = metav1.NamespacePublic // exists from the start, and no scenario uses it

// FirstWithPolicies is the first Kubernetes for which the chart has admission policies.
const FirstWithPolicies = "1.30"

var releaseValues = map[Release]string{
	NoSteer: ",config.steer=false", Evict: ",config.strategy=evict,config.order-scale-down=false",
	CostsOnly: ",config.strategy=evict", Surge: ",config.strategy=surge",
	Gate: ",config.steer-with=gate", GateSurge: ",config.steer-with=gate,config.strategy=surge",
}

// User returns the release's account, for Cluster.User.
func (r Release) User() controlplane.User {
	return controlplane.User("system:serviceaccount:" + releaseNamespace + ":" + string(r))
}

// InstallAccounts creates the account, roles and admission policies of the releases that
// use no gate, and waits until they are in force.
func (c *Cluster) InstallAccounts(ctx context.Context) error {
	return c.installAccounts(ctx, Default, NoSteer, Evict, CostsOnly, Surge)
}

func (c *Cluster) installAccounts(ctx context.Context, releases ...Release) error {
	templates := []string{"serviceaccount", "rbac", "viewer"}
	if tools.Since(FirstWithPolicies) {
		templates = append(templates, "policy-nodes", "policy-pods", "policy-lock")
	}
	if err := c.install(ctx, releases, templates...); err != nil {
		return err
	}
	for _, release := range releases {
		user, err := c.ServiceAccount(ctx, releaseNamespace, string(release))
		if err == nil && tools.Since(FirstWithPolicies) {
			err = c.awaitPolicy(ctx, user)
		}
		if err != nil {
			return fmt.Errorf("wait for the account of %s: %w", release, err)
		}
	}
	return nil
}

// install creates what some of the chart's templates make of each release.
func (c *Cluster) install(ctx context.Context, releases []Release, templates ...string) error {
	root, err := respread.Root()
	if err != nil {
		return err
	}
	var manifests []byte
	for _, release := range releases {
		args := []string{
			"template", string(release), filepath.Join(root, "charts", "respread"),
			"--namespace=" + releaseNamespace, "--set=image.repository=localhost/respread" + releaseValues[release],
			"--kube-version=" + tools.ServerVersion(), "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy",
		}
		for _, template := range templates {
			args = append(args, "--show-only=templates/"+template+".yaml")
		}
		rendered, err := c.Run(ctx, tools.Helm, nil, args...)
		if err != nil {
			return err
		}
		manifests = append(manifests, rendered...)
	}
	_, err = c.Run(ctx, tools.Kubectl, manifests, "create", "--validate=false", "--filename=-")
	return err
}

// awaitPolicy waits for the policy that was created last to refuse what the roles allow.
func (c *Cluster) awaitPolicy(ctx context.Context, user controlplane.User) error {
	client, err := kubernetes.NewForConfig(c.ConfigFor(user))
	if err != nil {
		return err
	}
	other := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	return cluster.Eventually(ctx, func() error {
		_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, other, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if answer := fmt.Sprint(err); !strings.Contains(answer, "ValidatingAdmissionPolicy") {
			return fmt.Errorf("creating another ConfigMap gives %s", answer)
		}
		return nil
	})
}
