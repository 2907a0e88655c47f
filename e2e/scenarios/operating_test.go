package scenarios_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
)

// shell is where a person types commands. It has a history file of its own.
type shell struct {
	w       *world
	command respread.Command
}

func shellOf(w *world, user controlplane.User) shell {
	command := plane(w).Command()
	command.Kubeconfig = plane(w).Kubeconfig(user)
	command.Env = append(command.Env, "COLUMNS=1000")
	return shell{w, command}
}

// expect runs a command line, and checks its exit status and that it prints each phrase. It returns the standard output.
func (s shell) expect(line string, exit int, phrases ...string) string {
	s.w.T.Helper()
	result, err := s.command.Run(s.w.Ctx, append(strings.Fields(line), "--log-format=text", "--log-level=info")...)
	s.w.Must(err)
	printed := result.Stdout + string(result.Log)
	if result.Exit != exit {
		s.w.T.Fatalf("respread %s exited with %d, want %d:\n%s", line, result.Exit, exit, printed)
	}
	for _, phrase := range phrases {
		if !strings.Contains(printed, phrase) {
			s.w.T.Errorf("respread %s does not say %q:\n%s", line, phrase, printed)
		}
	}
	return result.Stdout
}

func TestAFreezeOutlastsAPause(t *testing.T) {
	w := begin(t, played.Default, cluster.Nodes(3), pair)
	admin := shellOf(w, controlplane.Admin)
	admin.expect("suspend --for 336h", 0, "set by admin")
	admin.expect("suspend --for 2s", 0)
	time.Sleep(3 * time.Second)
	w.ExpectHold(w.Once(0), pair, "suspended", "")
	w.ExpectKept(w.Verdict(), 0)

	admin.expect("resume", 0, "Lifted the suspension")
	admin.expect("run --once "+strings.Join(scenario.Flags(), " "), 0)
	w.ExpectLayout(pair, "n1 n[23]")
	w.Must(cluster.Forget(w.Ctx, w.Client(), metav1.NamespaceSystem))
	admin.expect("history", 0, "lifted by admin")
}

func TestATypoInTheSettings(t *testing.T) {
	w := begin(t, played.Default, cluster.Nodes(3), pair)
	file := filepath.Join(t.TempDir(), "config.yaml")
	w.Must(os.WriteFile(file, []byte(`windows: ["22:00-06:00 Europe/Berln"]`), 0o644))
	pod := shellOf(w, plane(w).User)
	pod.command.Env = append(pod.command.Env, "RESPREAD_CONFIG="+file)

	pod.expect("run --once", 1, `"Europe/Berln" is not an IANA time zone`)
	pod.expect("suspend --reason typo", 0, "Moves are suspended")
	pod.expect("status", 0, "(typo)", "Europe/Berln")
	pod.expect("cleanup", 0, "Cleanup is done.")
	w.ExpectKept(w.Verdict(), 0)
}

func TestTheLeadersSettings(t *testing.T) {
	web := inShop("web")
	w := begin(t, played.Evict, cluster.Nodes(3), web, pair)
	admin := shellOf(w, controlplane.Admin)
	looksAfterWeb := func(flags string) bool {
		var explanation struct{ Critical bool }
		w.Must(json.Unmarshal([]byte(admin.expect("plan deploy/web -n shop -o json "+flags, 0)), &explanation))
		return explanation.Critical
	}
	admin.expect("suspend", 0)
	if looksAfterWeb("") {
		t.Error("it is critical with no leader")
	}
	leader := start(w, "--all", "--exclude-namespaces=kube-system")
	await(w, leader, "holding", "")

	if !looksAfterWeb("") || looksAfterWeb("--all=false") {
		t.Error("plan does not follow the leader's --all, or a flag does not override it")
	}
	admin.expect("plan", 0, "shop/web", "the leader published: all=true", "lacks the RBAC permission to surge")
	admin.expect("plan --settle=1m", 0, "settle=1m0s (the leader has 0s)")
	admin.expect("status", 0, "all=true, exclude-namespaces=kube-system")

	// A run by hand keeps to the leader's exclusion, and does not take its --all.
	succeeds(w)(leader.Terminate(w.Ctx))
	admin.expect("resume", 0)
	admin.expect("plan", 0, "no surge")
	w.Once(0)
	w.ExpectKept(w.Verdict(), 0)
	admin.expect("status", 0, "all=true")
	w.Once(0, "--exclude-namespaces=")
	w.ExpectKept(w.Verdict(), 1)
	w.ExpectLayout(web, web.On)
}

// movedInShop makes one move, and returns it.
func movedInShop(t *testing.T) (*world, pastMove) {
	w := begin(t, played.Default, cluster.Nodes(3), inShop("web"), inShop("pinned", cluster.Annotated("karpenter.sh/do-not-disrupt", "true")))
	w.Once(0, "--all")
	moves := history(w)
	if len(moves) != 1 || moves[0].Replacement == "" {
		t.Fatalf("got %+v, want one move", moves)
	}
	return w, moves[0]
}

func TestAskedByPodName(t *testing.T) {
	w, move := movedInShop(t)
	admin := shellOf(w, controlplane.Admin)
	for _, name := range []string{move.Pod, "pod/" + move.Pod, move.Replacement, "pod/" + move.Replacement} {
		admin.expect("history "+name, 0, move.Pod+" from n1 to "+move.To+" as "+move.Replacement)
		admin.expect("plan -n shop "+name, 0, "Deployment/shop/web")
	}
	stayed := podOn(w, inShop("web"), "n1").Name
	admin.expect("history "+stayed, 0, "No recorded move matches")
	admin.expect("plan -n shop "+stayed, 0, "Deployment/shop/web")
	admin.expect("plan -n shop pod/other", 2, "there is no pod other")
}

// accountInShop returns a new account, once the binding that grant makes for it lets it list the pods of shop.
func accountInShop(w *world, name string, grant func([]rbacv1.Subject) cluster.Object) controlplane.User {
	w.Create(&corev1.ServiceAccount{ObjectMeta: named("shop", name)})
	binding := grant([]rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "shop", Name: name}})
	w.Create(binding)
	w.T.Cleanup(func() { w.Delete(binding) })
	user, err := plane(w).ServiceAccount(w.Ctx, "shop", name)
	w.Must(err)
	w.Eventually(func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: string(user), ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "shop", Verb: "list", Resource: "pods"},
		}}
		review, err := w.Client().AuthorizationV1().SubjectAccessReviews().Create(w.Ctx, review, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("%s has no permissions yet", user)
		}
		return err
	})
	return user
}

func TestOneNamespaceOnly(t *testing.T) {
	w, move := movedInShop(t)
	editor := shellOf(w, accountInShop(w, "editor", func(subjects []rbacv1.Subject) cluster.Object {
		return &rbacv1.RoleBinding{ObjectMeta: named("shop", "editor"), Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"}}
	}))
	editor.expect("history -n shop", 0, move.Pod+" from n1 to "+move.To, "Events of namespace shop", "the oldest is from 2")
	editor.expect("history -n shop pod/"+move.Replacement, 0, move.Pod)
	editor.expect("status -n shop", 0, "Deployment/shop/web, spread", "Deployment/shop/pinned", "opted-out")
	editor.expect("plan -n shop", 2, "forbidden")

	viewer := shellOf(w, accountInShop(w, "viewer", func(subjects []rbacv1.Subject) cluster.Object {
		role := rbacv1.RoleRef{Kind: "ClusterRole", Name: string(played.Default) + "-viewer"}
		return &rbacv1.ClusterRoleBinding{ObjectMeta: named("", "shop-viewer"), Subjects: subjects, RoleRef: role}
	}))
	viewer.expect("history", 0, move.Pod, "From the cluster's journal")
	viewer.expect("status --wait", 0, "Leader:")
	viewer.expect("plan --all", 0, "opted-out")
	viewer.expect("audit --all", 0, "pinned")
	viewer.expect("suspend", 1, "forbidden")
}

func TestStatusWaitsUntilNothingIsLeftToMove(t *testing.T) {
	pinned := twoOnN1("pinned", cluster.Annotated("karpenter.sh/do-not-disrupt", "true"))
	w := begin(t, played.Default, cluster.Nodes(3), trio, pinned)
	admin := shellOf(w, controlplane.Admin)
	// By the default --settle the pods are too young to move, which must not pass for settled.
	admin.expect("status --wait --timeout 5s", 1, "has not settled after 5s", trio.String())
	admin.expect("status --wait deploy/pinned -n kube-system", 0)
	admin.expect("status --wait deploy/wbe -n kube-system", 1, "there is no Deployment wbe")

	start(w)
	admin.expect("status --wait --timeout 90s", 0)
	w.ExpectLayout(trio, "n1 n2 n3")
}
