package controlplane

import (
	"context"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/e2e/internal/audit"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/tools"
)

// MostAllocated is a SchedulerConfig that packs pods onto the fullest node.
const MostAllocated = `profiles:
  - schedulerName: default-scheduler
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy: {type: MostAllocated}
`

// FirstWithGate is the first version of Kubernetes on which respread can steer with the gate.
const FirstWithGate = "1.34"

// MutatingPolicies returns the APIServerFlags that turn MutatingAdmissionPolicy on, or none where it cannot be.
func MutatingPolicies() []string {
	if !tools.Since(FirstWithGate) {
		return nil
	}
	return []string{"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"}
}

const schedulerLease = "kube-scheduler"

// The node lifecycle controller is left out: it would taint played nodes, which send no heartbeat.
var controllers = []string{
	"deployment", "replicaset", "statefulset", "replicationcontroller", "daemonset", "job", "disruption",
	"garbage-collector", "namespace", "resourcequota", "serviceaccount", "ephemeral-volume",
	"persistentvolume-binder", "persistentvolume-protection", "persistentvolumeclaim-protection",
	"clusterrole-aggregation",
}

type programPaths map[tools.Program]string

func findPrograms(ctx context.Context) (programPaths, error) {
	paths := programPaths{}
	for _, program := range []tools.Program{tools.APIServer, tools.Scheduler, tools.ControllerManager} {
		path, err := tools.Find(ctx, program)
		if err != nil {
			return nil, err
		}
		paths[program] = path
	}
	return paths, nil
}

func (p *Plane) start(ctx context.Context) error {
	etcd, err := p.startEtcd(ctx)
	if err != nil {
		return err
	}
	if err := p.configureAPIServer(etcd); err != nil {
		return err
	}
	if err := p.StartAPIServer(ctx); err != nil {
		return err
	}
	if !p.options.NoScheduler {
		if err := p.startScheduler(ctx, p.options.SchedulerConfig); err != nil {
			return err
		}
	}
	if !p.options.NoControllers {
		if err := p.startControllers(ctx); err != nil {
			return err
		}
	}
	if p.options.NoKubelet {
		return nil
	}
	client, err := kubernetes.NewForConfig(p.ConfigFor(kubeletUser))
	if err != nil {
		return err
	}
	if p.Kubelet, err = kubelet.Start(ctx, client); err != nil {
		return err
	}
	p.onStop(p.Kubelet.Stop)
	return nil
}

func (p *Plane) configureAPIServer(etcd string) error {
	port, err := p.ReservePort()
	if err != nil {
		return err
	}
	if err := p.writeCredentials(fmt.Sprintf("https://127.0.0.1:%d", port)); err != nil {
		return fmt.Errorf("write credentials: %w", err)
	}
	disabled := "TaintNodesByCondition"
	if p.options.NoControllers {
		disabled += ",ServiceAccount,StorageObjectInUseProtection"
	}
	p.apiFlags = append([]string{
		"--etcd-servers=" + etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + p.path(certFile), "--tls-private-key-file=" + p.path(keyFile),
		"--token-auth-file=" + p.path(tokenFile), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + p.path(signingKeyFile), "--service-account-signing-key-file=" + p.path(signingKeyFile),
		"--enable-aggregator-routing", // a webhook's Service then fails for want of endpoints; its cluster IP is never dialled
		"--disable-admission-plugins=" + disabled, "--allow-privileged",
		"--audit-policy-file=" + p.path("audit.yaml"), "--audit-log-path=" + p.path(auditFile), "--audit-log-maxsize=100000",
	}, p.options.APIServerFlags...)
	return os.WriteFile(p.path("audit.yaml"), []byte(audit.Policy(p.options.AuditReads)), 0o600)
}

// StopAPIServer kills the API server. etcd keeps its data.
func (p *Plane) StopAPIServer() { p.apiServer.Kill() }

// StartAPIServer starts a stopped API server at the same address, and waits until it is ready.
func (p *Plane) StartAPIServer(ctx context.Context) error {
	program := p.programs[tools.APIServer]
	var err error
	if p.apiServer, err = p.run(program, p.apiFlags...); err != nil {
		return err
	}
	return p.await(ctx, program, p.apiServer, func(ctx context.Context) error {
		if err := p.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := p.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// RestartScheduler replaces the scheduler with one that has this Options.SchedulerConfig.
func (p *Plane) RestartScheduler(ctx context.Context, schedulerConfig string) error {
	p.scheduler.Kill()
	if err := p.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, schedulerLease, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return p.startScheduler(ctx, schedulerConfig)
}

func (p *Plane) startScheduler(ctx context.Context, schedulerConfig string) error {
	program := p.programs[tools.Scheduler]
	config := fmt.Sprintf(`apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: true, leaseDuration: 24h, renewDeadline: 23h, retryPeriod: 1h}
clientConnection: {kubeconfig: %q, qps: 1000, burst: 1000}
%s`, p.Kubeconfig(SchedulerUser), schedulerConfig)
	if err := os.WriteFile(p.path("scheduler.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	flags := append([]string{"--config=" + p.path("scheduler.yaml"), "--secure-port=0"}, p.options.SchedulerFlags...)
	var err error
	if p.scheduler, err = p.run(program, flags...); err != nil {
		return err
	}
	// It takes its Lease once its caches are full. The Lease is long so that it outlasts an API server's restart.
	return p.await(ctx, program, p.scheduler, func(ctx context.Context) error {
		_, err := p.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, schedulerLease, metav1.GetOptions{})
		return err
	})
}

func (p *Plane) startControllers(ctx context.Context) error {
	program := p.programs[tools.ControllerManager]
	process, err := p.run(program, "--kubeconfig="+p.Kubeconfig(ControllerUser), "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=1000", "--kube-api-burst=1000", "--pvclaimbinder-sync-period=1s",
		"--controllers="+strings.Join(controllers, "-controller,")+"-controller")
	if err != nil {
		return err
	}
	return p.await(ctx, program, process, func(ctx context.Context) error {
		for _, namespace := range []string{metav1.NamespaceSystem, corev1.NamespaceDefault} {
			if _, err := p.Client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}
