package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// parseWorkload reads NAME, KIND/NAME or KIND/NAMESPACE/NAME. A kind that respread knows may be spelt in
// any of kubectl's ways, and any other as Kind.group. What neither the text nor the namespace gives stays empty.
func parseWorkload(text, namespace string) (state.Workload, error) {
	workload, err := parseWorkloadOrPod(text, namespace)
	if workload.Kind == rebalance.PodKind {
		return state.Workload{}, fmt.Errorf("%q is a pod, and not a workload such as deploy/coredns", text)
	}
	return workload, err
}

// parseWorkloadOrPod is parseWorkload for a command that also takes pod/NAME.
func parseWorkloadOrPod(text, namespace string) (state.Workload, error) {
	parts := strings.Split(text, "/")
	if len(parts) > 3 || slices.Contains(parts, "") {
		return state.Workload{}, fmt.Errorf("%q is not a workload such as deploy/coredns", text)
	}
	workload := state.Workload{Namespace: namespace, Name: parts[len(parts)-1]}
	if len(parts) == 1 {
		return workload, nil
	}
	if len(parts) == 3 {
		if namespace != "" && namespace != parts[1] {
			return state.Workload{}, fmt.Errorf("%s is not in --namespace %s", text, namespace)
		}
		workload.Namespace = parts[1]
	}
	kind, err := parseKind(parts[0])
	if err != nil {
		return state.Workload{}, err
	}
	workload.Kind = kind
	return workload, nil
}

func parseKind(text string) (string, error) {
	known := owner.Parse(text)
	switch {
	case known != nil:
		return known.Name(), nil
	case slices.Contains([]string{"pod", "pods", "po"}, strings.ToLower(text)):
		return rebalance.PodKind, nil
	case strings.Contains(text, "."):
		return text, nil
	}
	return "", fmt.Errorf("%q is not a kind that respread moves: deploy, sts, rs or rc, rollout or cloneset, or an operator's as Kind.group", text)
}

// subject is what a user asks about: a workload, a pod, a namespace, or with no field set, everything.
// A name with no kind may be a workload's or a pod's.
type subject state.Workload

// parseSubject reads a command's optional argument, in which a space will do for the slash, as in kubectl.
func parseSubject(args []string, namespace string) (subject, error) {
	if len(args) == 0 {
		return subject{Namespace: namespace}, nil
	}
	named, err := parseWorkloadOrPod(strings.Join(args, "/"), namespace)
	return subject(named), err
}

func (s subject) coversWorkload(w state.Workload) bool {
	return emptyOr(s.Kind, w.Kind) && emptyOr(s.Namespace, w.Namespace) && emptyOr(s.Name, w.Name)
}

// coversMove is true for a move of the workload, and for one that took the pod away or made it.
func (s subject) coversMove(m state.Move) bool {
	if s.coversWorkload(m.Workload) {
		return true
	}
	mayBePod := s.Name != "" && emptyOr(s.Kind, rebalance.PodKind)
	return mayBePod && emptyOr(s.Namespace, m.Workload.Namespace) && (s.Name == m.Pod || s.Name == m.Replacement)
}

// asWorkload turns the name of a pod that took part in one of the moves into its workload.
func (s subject) asWorkload(moves []state.Move) (subject, error) {
	for _, move := range slices.Backward(moves) {
		if s.coversMove(move) && !s.coversWorkload(move.Workload) {
			return subject(move.Workload), nil
		}
	}
	if s.Kind == rebalance.PodKind {
		return s, fmt.Errorf("pod %s took part in no recent move: name its workload, or use 'respread plan pod/%[1]s'", s.Name)
	}
	return s, nil
}

func emptyOr(want, got string) bool { return want == "" || want == got }
