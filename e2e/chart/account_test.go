package chart_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/tools"
)

// verdict is how the API server answers a request.
type verdict string

const (
	allowed  verdict = "allowed"
	byRBAC   verdict = "refused by RBAC"
	byPolicy verdict = "refused by the admission policy"
	// byServer is what nobody may do.
	byServer verdict = "refused as invalid"
)

type request struct {
	name, method, path, body string
	want                     verdict
}

// These objects are in testdata/objects.yaml.
const (
	plainNode   = "/api/v1/nodes/plain"
	taintedNode = "/api/v1/nodes/tainted"
	ownedPod    = "/api/v1/namespaces/default/pods/owned"
	releasedPod = "/api/v1/namespaces/default/pods/released"
	orphanPod   = "/api/v1/namespaces/default/pods/orphan"
	configMaps  = "/api/v1/namespaces/kube-system/configmaps"
	leases      = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"

	steer      = `{"key": "respread.io/steer", "value": "1", "effect": "PreferNoSchedule"}`
	dedicated  = `{"key": "dedicated", "effect": "NoSchedule"}`
	replicaSet = `{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "2", "controller": true}`
	formerSet  = `{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "2", "controller": false}`
	web        = `{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true}`
	release    = `"pod-template-hash": null, "respread.io/released": "abc"`
	undo       = `"pod-template-hash": "abc", "respread.io/released": null`
)

func patch(name, path, body string, want verdict) request {
	return request{name, http.MethodPatch, path, body, want}
}

func taints(list ...string) string { return `{"spec": {"taints": [` + strings.Join(list, ",") + `]}}` }

func relabel(labels string, owners ...string) string {
	return fmt.Sprintf(`{"metadata": {"labels": {%s}, "ownerReferences": [%s]}}`, labels, strings.Join(owners, ","))
}

func with(object, field string) string { return "{" + field + "," + object[1:] }

func named(name string) string { return `{"metadata": {"name": "` + name + `"}}` }

var nodeRequests = []request{
	patch("cordon", plainNode, `{"spec": {"unschedulable": true}}`, byPolicy),
	patch("steer", plainNode, taints(steer), allowed),
	patch("renew the steering taint", taintedNode, taints(dedicated, strings.Replace(steer, `"1"`, `"2"`, 1)), allowed),
	patch("stop steering", taintedNode, taints(dedicated), allowed),
	patch("uncordon", taintedNode, `{"spec": {"unschedulable": null}}`, byPolicy),
	patch("cordon while steering", plainNode, `{"spec": {"unschedulable": true, "taints": [`+steer+`]}}`, byPolicy),
	patch("add a label", plainNode, `{"metadata": {"labels": {"a": "b"}}}`, byPolicy),
	patch("change a label", taintedNode, `{"metadata": {"labels": {"pool": "other"}}}`, byPolicy),
	patch("remove a label", taintedNode, `{"metadata": {"labels": null}}`, byPolicy),
	patch("annotate a node", plainNode, `{"metadata": {"annotations": {"a": "b"}}}`, byPolicy),
	patch("give a node an owner", plainNode, `{"metadata": {"ownerReferences": [`+web+`]}}`, byPolicy),
	patch("set the provider ID", plainNode, `{"spec": {"providerID": "other"}}`, byPolicy),
	patch("add a hard taint", plainNode, taints(dedicated), byPolicy),
	patch("steer with NoSchedule", plainNode, taints(strings.Replace(steer, "PreferNoSchedule", "NoSchedule", 1)), byPolicy),
	patch("steer with NoExecute", plainNode, taints(strings.Replace(steer, "PreferNoSchedule", "NoExecute", 1)), byPolicy),
	patch("add another soft taint", plainNode, taints(strings.Replace(steer, "respread.io/steer", "other", 1)), byPolicy),
	patch("remove another taint", taintedNode, taints(steer), byPolicy),
	patch("change another taint", taintedNode, taints(with(dedicated, `"value": "other"`), steer), byPolicy),
	patch("write a node's status", plainNode+"/status", `{}`, byRBAC),
	{"delete a node", http.MethodDelete, plainNode, "", byRBAC},
}

var podRequests = []request{
	patch("add a label to a pod", ownedPod, `{"metadata": {"labels": {"a": "b"}}}`, byPolicy),
	patch("release", ownedPod, relabel(release, formerSet, web), allowed),
	patch("release again", releasedPod, relabel(release, formerSet, web), allowed),
	patch("undo", releasedPod, relabel(undo, formerSet), allowed),
	patch("undo an earlier release's surge", releasedPod+"-with-no-controller", relabel(undo), allowed),
	patch("release a pod that has no ReplicaSet", orphanPod, relabel(release, web), byPolicy),
	patch("release with no mark", ownedPod, relabel(`"pod-template-hash": null`, formerSet, web), byPolicy),
	patch("release with a false mark", ownedPod, relabel(strings.Replace(release, "abc", "def", 1), formerSet, web), byPolicy),
	patch("release with no owner", ownedPod, relabel(release, formerSet), byPolicy),
	patch("release with no controller", ownedPod, relabel(release, formerSet, strings.Replace(web, "true", "false", 1)), byPolicy),
	patch("release and drop the ReplicaSet", ownedPod, relabel(release, web), byPolicy),
	patch("release and make up a ReplicaSet", ownedPod, relabel(release, strings.Replace(formerSet, `"2"`, `"3"`, 1), web), byPolicy),
	patch("release to another Deployment", ownedPod, relabel(release, formerSet, strings.Replace(web, "web", "other", 1)), byPolicy),
	patch("release to another kind", ownedPod, relabel(release, formerSet, strings.Replace(web, "Deployment", "StatefulSet", 1)), byPolicy),
	patch("release and block deletion", ownedPod, relabel(release, formerSet, with(web, `"blockOwnerDeletion": true`)), byPolicy),
	patch("release and leave the Service", ownedPod, relabel(release+`, "app": null`, formerSet, web), byPolicy),
	patch("change the hash", ownedPod, relabel(`"pod-template-hash": "def"`, replicaSet), byPolicy),
	patch("undo to another hash", releasedPod, relabel(strings.Replace(undo, "abc", "def", 1), formerSet), byPolicy),
	patch("undo and drop the ReplicaSet", releasedPod, relabel(undo, web), byPolicy),
	patch("drop the mark", releasedPod, relabel(`"respread.io/released": null`, formerSet, web), byPolicy),
	patch("drop the ReplicaSet", releasedPod, relabel("", web), byPolicy),
	patch("drop the Deployment", releasedPod, relabel("", formerSet), byPolicy),
	patch("annotate a pod", ownedPod, `{"metadata": {"annotations": {"a": "b"}}}`, byPolicy),
	patch("add a finalizer", ownedPod, `{"metadata": {"finalizers": ["example.com/keep"]}}`, byPolicy),
	patch("change the image", ownedPod, `{"spec": {"containers": [{"name": "web", "image": "other"}]}}`, byPolicy),
	patch("end a pod by its deadline", ownedPod, `{"spec": {"activeDeadlineSeconds": 1}}`, byPolicy),
	patch("write a pod's status", ownedPod+"/status", `{}`, byRBAC),
	patch("add a debug container", ownedPod+"/ephemeralcontainers", `{}`, byRBAC),
	{"evict", http.MethodPost, ownedPod + "/eviction", with(named("owned"), `"apiVersion": "policy/v1", "kind": "Eviction"`), allowed},
	{"delete a pod", http.MethodDelete, ownedPod, "", byRBAC},
	{"create a pod", http.MethodPost, "/api/v1/namespaces/default/pods", named("other"), byRBAC},
	{"read a pod's log", http.MethodGet, ownedPod + "/log", "", byRBAC},
}

var otherRequests = []request{
	{"create another ConfigMap", http.MethodPost, configMaps, named("other"), byPolicy},
	{"create a ConfigMap of a made-up name", http.MethodPost, configMaps, `{"metadata": {"generateName": "respread"}}`, byPolicy},
	{"create another Lease", http.MethodPost, leases, named("other"), byPolicy},
	{"create the journal", http.MethodPost, configMaps, named("respread"), allowed},
	{"create the Lease", http.MethodPost, leases, named("respread"), allowed},
	{"list the journal", http.MethodGet, configMaps + "?fieldSelector=metadata.name%3Drespread", "", allowed},
	{"create a journal elsewhere", http.MethodPost, "/api/v1/namespaces/default/configmaps", named("respread"), byRBAC},
	{"list all ConfigMaps", http.MethodGet, configMaps, "", byRBAC},
	{"update another ConfigMap", http.MethodPut, configMaps + "/coredns", named("coredns"), byRBAC},
	{"take another Lease", http.MethodPut, leases + "/kube-scheduler", named("kube-scheduler"), byRBAC},
	{"list Secrets", http.MethodGet, "/api/v1/secrets", "", byRBAC},
	{"read a Secret", http.MethodGet, "/api/v1/namespaces/kube-system/secrets/any", "", byRBAC},
	patch("edit a Deployment", "/apis/apps/v1/namespaces/default/deployments/web", `{}`, byRBAC),
	patch("edit a budget", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web", `{}`, byRBAC),
}

// send makes the request as a dry run, which passes authorization and admission and changes nothing.
func (r request) send(t *testing.T, user controlplane.User) verdict {
	t.Helper()
	client, err := kubernetes.NewForConfig(plane(t).ConfigFor(user))
	must(t, err)
	contentType := "application/json"
	if r.method == http.MethodPatch {
		contentType = string(types.MergePatchType)
	}
	err = client.Discovery().RESTClient().Verb(r.method).RequestURI(r.path).Param("dryRun", "All").
		SetHeader("Content-Type", contentType).Body([]byte(r.body)).Do(t.Context()).Error()
	switch {
	case err == nil:
		return allowed
	// A policy that fails to evaluate also refuses, but not with its own message.
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "denied request: respread may"):
		return byPolicy
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), fmt.Sprintf("User %q cannot", user)):
		return byRBAC
	case apierrors.IsInvalid(err):
		return byServer
	}
	return verdict(err.Error())
}

func (r request) check(t *testing.T, user controlplane.User) error {
	t.Helper()
	want := r.want
	// The chart then has no policies, and the roles alone decide.
	if want == byPolicy && !tools.Since(played.FirstWithPolicies) {
		want = allowed
	}
	if got := r.send(t, user); got != want {
		return fmt.Errorf("%s: got %s, want %s", r.name, got, want)
	}
	return nil
}

func TestAccountCanDoItsJobAndNoMore(t *testing.T) {
	must(t, cluster.Forget(t.Context(), plane(t).Client, "kube-system"))
	_, account := install(t, "rbac.allowSurge=true")
	checkAll(t, account, nodeRequests, podRequests, otherRequests)
}

func checkAll(t *testing.T, account controlplane.User, lists ...[]request) {
	t.Helper()
	objects := func(verb string) {
		_, err := plane(t).Run(context.Background(), tools.Kubectl, nil, verb, "--filename=testdata/objects.yaml")
		must(t, err)
	}
	objects("create")
	defer objects("delete")
	for _, requests := range lists {
		// The first of each list shows that its role and its policy are in force.
		eventually(t, func() error { return requests[0].check(t, account) })
		for _, r := range requests {
			if err := r.check(t, account); err != nil {
				t.Error(err)
			}
			if r.want == byPolicy {
				if got := r.send(t, controlplane.Admin); got != allowed {
					t.Errorf("%s: an administrator got %s", r.name, got)
				}
			}
		}
	}
}
