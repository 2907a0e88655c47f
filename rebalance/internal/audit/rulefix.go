package audit

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// repair is a pod with all that is wrong in its placement rules put right. A patch
// replaces whole lists, so every finding about them shares this one, and no fix
// undoes another.
//
// No rule is added or woken as a hard one. That would strand replicas that
// outnumber the nodes, make an autoscaler add nodes, or leave a rollout no room.
type repair struct {
	*subject
	before, after *corev1.Pod
	// steps say what was done, in the imperative.
	steps []string
	// relaxes is true if a hard rule was relaxed or dropped.
	relaxes bool
}

// rulesFix returns the one fix for the workload's placement rules.
func (s *subject) rulesFix() Fix {
	if s.cachedRulesFix != nil {
		return *s.cachedRulesFix
	}
	fix := advice("Give every node the labels %s and %s, so that topologySpreadConstraints can tell them apart.", corev1.LabelHostname, corev1.LabelTopologyZone)
	if repair := s.repairRules(); len(repair.steps) > 0 {
		fix = s.patchFix(repair.asChange())
	}
	s.cachedRulesFix = &fix
	return fix
}

// repairRules needs a workload whose pod is known.
func (s *subject) repairRules() *repair {
	r := &repair{subject: s, before: s.writtenPod(), after: s.writtenPod().DeepCopy()}
	r.repairSpreads()
	affinities := r.after.Spec.Affinity
	if affinities != nil && affinities.PodAffinity != nil {
		terms := affinities.PodAffinity
		r.repairTerms(&terms.RequiredDuringSchedulingIgnoredDuringExecution, &terms.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if affinities != nil && affinities.PodAntiAffinity != nil {
		terms := affinities.PodAntiAffinity
		r.repairTerms(&terms.RequiredDuringSchedulingIgnoredDuringExecution, &terms.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	r.addSpreads()
	return r
}

func (r *repair) addStep(step string) {
	if !slices.Contains(r.steps, step) {
		r.steps = append(r.steps, step)
	}
}

// correctKey returns the key that a rule should have, or "" if the rule should be dropped.
func (r *repair) correctKey(key string) string {
	if r.labelKeys[key] || r.nodesNeedLabel(key) {
		return key
	}
	right := r.suggestKey(key)
	if right == "" {
		r.addStep("drop the rule on " + key + " (or give the nodes that label)")
	} else {
		r.addStep("use the key " + right)
	}
	return right
}

func (r *repair) repairSpreads() {
	r.after.Spec.TopologySpreadConstraints = nil
	for _, written := range r.before.Spec.TopologySpreadConstraints {
		hard := written.WhenUnsatisfiable == corev1.DoNotSchedule
		corrected := written
		corrected.TopologyKey = r.correctKey(written.TopologyKey)
		if corrected.TopologyKey == "" {
			r.relaxes = r.relaxes || hard
			continue
		}
		if !countsOwn(written, r.before) && !r.countsOwnWhenRunning(written.TopologyKey) {
			r.addStep("make the rule select its own pods")
			corrected.LabelSelector = r.Selector()
			corrected.MatchLabelKeys = r.revisionKeys()
		}
		switch {
		case !hard:
		case !equality.Semantic.DeepEqual(written, corrected):
			r.addStep("make the rule soft")
			corrected.WhenUnsatisfiable = corev1.ScheduleAnyway
			corrected.MinDomains = nil
			r.relaxes = true
		case r.stranded != nil && r.stranded.byTaints:
			r.addStep("make the rule leave out nodes whose taints it does not tolerate")
			corrected.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
			r.relaxes = true
		}
		r.addSpread(corrected)
	}
}

// addSpread skips a second constraint of one key and hardness, which the API server would refuse.
func (r *repair) addSpread(c corev1.TopologySpreadConstraint) {
	spec := &r.after.Spec
	for _, other := range spec.TopologySpreadConstraints {
		if other.TopologyKey == c.TopologyKey && other.WhenUnsatisfiable == c.WhenUnsatisfiable {
			return
		}
	}
	spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, c)
}

func (r *repair) repairTerms(hard *[]corev1.PodAffinityTerm, soft *[]corev1.WeightedPodAffinityTerm) {
	const heaviest = 100
	var keptHard []corev1.PodAffinityTerm
	var keptSoft []corev1.WeightedPodAffinityTerm
	for _, term := range *soft {
		term.PodAffinityTerm.TopologyKey = r.correctKey(term.PodAffinityTerm.TopologyKey)
		if term.PodAffinityTerm.TopologyKey != "" {
			keptSoft = append(keptSoft, term)
		}
	}
	for _, term := range *hard {
		key := r.correctKey(term.TopologyKey)
		if key == term.TopologyKey {
			keptHard = append(keptHard, term)
			continue
		}
		r.relaxes = true
		if key != "" {
			r.addStep("make the term preferred")
			term.TopologyKey = key
			keptSoft = append(keptSoft, corev1.WeightedPodAffinityTerm{Weight: heaviest, PodAffinityTerm: term})
		}
	}
	*hard = keptHard
	*soft = keptSoft
}

// addSpreads gives a workload that nothing keeps apart a rule for nodes and one for
// zones, and one that is co-located at a level that its rules leave out a rule for that.
func (r *repair) addSpreads() {
	rules := r.rulesOf(r.after)
	disablesOthers := func(existing rule) bool { return existing.isSoftSpread() && r.countLacking(existing.key) > 0 }
	if r.packedInto(corev1.LabelHostname) || r.hasOneNode() || slices.ContainsFunc(rules, disablesOthers) {
		return
	}
	heldOnOneNode := r.plan.hold.Blocks() && len(r.placed) > 1 && r.soleHost(r.placed) != nil
	if r.keptApart(r.after) && r.plan.moves == 0 && !heldOnOneNode {
		return
	}
	for _, key := range []string{r.zoneKey(), corev1.LabelHostname} {
		covered := slices.ContainsFunc(rules, func(existing rule) bool { return isSameLevel(existing.key, key) && existing.selectsOwn })
		if covered || !r.canSpreadOver(key) {
			continue
		}
		r.addStep("add soft topologySpreadConstraints, which can leave no replica Pending")
		r.addSpread(corev1.TopologySpreadConstraint{
			TopologyKey:       key,
			MaxSkew:           1,
			WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector:     r.Selector(),
			MatchLabelKeys:    r.revisionKeys(),
		})
	}
}

// zoneKey returns the zone label that all the workload's nodes have, and the current one if there is none.
func (s *subject) zoneKey() string {
	for _, key := range mark.Zone.Keys() {
		if s.labelKeys[key] && s.countLacking(key) == 0 {
			return key
		}
	}
	return corev1.LabelTopologyZone
}

// canSpreadOver reports whether a soft rule on the key would help. The scheduler gives a node that lacks it the lowest score.
func (s *subject) canSpreadOver(key string) bool {
	if !s.labelKeys[key] || s.countLacking(key) > 0 || s.packedInto(key) {
		return false
	}
	if !mark.IsZoneKey(key) {
		return true
	}
	open := s.pool().open
	inOneZone := open.Empty() || open.Within(s.zoneOf(open.First()))
	return !inOneZone && s.Group == nil
}

// revisionKeys make a rule count only the new pods during a rollout, which would otherwise end uneven.
func (s *subject) revisionKeys() []string {
	if s.isDeployment() {
		return []string{appsv1.DefaultDeploymentUniqueLabelKey}
	}
	return nil
}

// podFields returns the merge patch of the pod's spec.
func (r *repair) podFields() fields {
	patch := fields{}
	before, after := &r.before.Spec, &r.after.Spec
	if !equality.Semantic.DeepEqual(before.TopologySpreadConstraints, after.TopologySpreadConstraints) {
		patch["topologySpreadConstraints"] = after.TopologySpreadConstraints
	}
	if equality.Semantic.DeepEqual(before.Affinity, after.Affinity) {
		return patch
	}
	affinities := fields{}
	if terms := after.Affinity.PodAffinity; !equality.Semantic.DeepEqual(before.Affinity.PodAffinity, terms) {
		affinities["podAffinity"] = termFields(terms.RequiredDuringSchedulingIgnoredDuringExecution, terms.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if terms := after.Affinity.PodAntiAffinity; !equality.Semantic.DeepEqual(before.Affinity.PodAntiAffinity, terms) {
		affinities["podAntiAffinity"] = termFields(terms.RequiredDuringSchedulingIgnoredDuringExecution, terms.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	patch["affinity"] = affinities
	return patch
}

// termFields writes an empty list as null, which removes it.
func termFields(hard []corev1.PodAffinityTerm, soft []corev1.WeightedPodAffinityTerm) fields {
	return fields{"requiredDuringSchedulingIgnoredDuringExecution": hard, "preferredDuringSchedulingIgnoredDuringExecution": soft}
}

// asChange returns the repair, whose summary may begin with other steps. There must be one step or more in all.
func (r *repair) asChange(firstSteps ...string) change {
	steps := slices.Concat(firstSteps, r.steps)
	if r.plan.moves > 0 { // The scheduler only leans towards a soft rule.
		steps = append(steps, "then let respread run even out what is left")
	}
	summary := strings.Join(steps, "; ")
	summary = strings.ToUpper(summary[:1]) + summary[1:] + "."
	return change{summary: summary, podSpec: r.podFields(), relaxes: r.relaxes}
}
