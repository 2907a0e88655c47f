package cluster

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Jobs is not in Kinds. Only a forecast needs them, and it goes on without them.
var Jobs = kind(batchv1.SchemeGroupVersion, jobKind, "jobs", newJob)

// defaultBackoffLimit is what the API server gives to a Job that sets no limit of any kind.
const defaultBackoffLimit = 6

// Job is the record of a Job that has not ended.
type Job struct {
	UID types.UID
	// Failed counts its pods that have failed so far.
	Failed int
	// BackoffLimit is how many may fail, in all and for each index. Either is nil if there is no such limit.
	BackoffLimit, BackoffLimitPerIndex *int32
	// OnDisruption is what its podFailurePolicy does about a pod that is evicted or preempted.
	OnDisruption batchv1.PodFailurePolicyAction
	// WaitsForTermination is true if it replaces a pod only once that has stopped.
	WaitsForTermination bool
}

func newJob(job *batchv1.Job) *Job {
	if slices.ContainsFunc(job.Status.Conditions, endsJob) {
		return nil
	}
	spec := &job.Spec
	record := &Job{
		UID:                  job.UID,
		Failed:               int(job.Status.Failed),
		BackoffLimit:         spec.BackoffLimit,
		BackoffLimitPerIndex: spec.BackoffLimitPerIndex,
		OnDisruption:         actionOnDisruption(spec.PodFailurePolicy),
		WaitsForTermination:  spec.PodFailurePolicy != nil || ptr.Deref(spec.PodReplacementPolicy, "") == batchv1.Failed,
	}
	if uncounted := job.Status.UncountedTerminatedPods; uncounted != nil {
		record.Failed += len(uncounted.Failed)
	}
	if spec.BackoffLimit == nil && spec.BackoffLimitPerIndex == nil {
		record.BackoffLimit = new(int32(defaultBackoffLimit))
	}
	return record
}

func endsJob(condition batchv1.JobCondition) bool {
	ended := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
	return ended && condition.Status == corev1.ConditionTrue
}

// The exit codes of a container that is stopped by a signal.
const (
	exitOnSIGKILL = 137
	exitOnSIGTERM = 143
)

// actionOnDisruption returns the worse of the actions for the two ways in which the kubelet may stop a container.
func actionOnDisruption(policy *batchv1.PodFailurePolicy) batchv1.PodFailurePolicyAction {
	actions := []batchv1.PodFailurePolicyAction{actionOnExit(policy, exitOnSIGTERM), actionOnExit(policy, exitOnSIGKILL)}
	worstFirst := []batchv1.PodFailurePolicyAction{
		batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionFailIndex, batchv1.PodFailurePolicyActionCount,
	}
	for _, action := range worstFirst {
		if slices.Contains(actions, action) {
			return action
		}
	}
	return batchv1.PodFailurePolicyActionIgnore
}

// actionOnExit follows the Job controller: the first rule that matches a disrupted pod decides.
func actionOnExit(policy *batchv1.PodFailurePolicy, exitCode int32) batchv1.PodFailurePolicyAction {
	if policy == nil {
		return batchv1.PodFailurePolicyActionCount
	}
	for _, rule := range policy.Rules {
		if matchesExitCode(rule.OnExitCodes, exitCode) || slices.ContainsFunc(rule.OnPodConditions, matchesDisruption) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

func matchesExitCode(codes *batchv1.PodFailurePolicyOnExitCodesRequirement, exitCode int32) bool {
	if codes == nil {
		return false
	}
	if codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpNotIn {
		return !slices.Contains(codes.Values, exitCode)
	}
	return slices.Contains(codes.Values, exitCode)
}

func matchesDisruption(pattern batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
	return pattern.Type == corev1.DisruptionTarget && (pattern.Status == "" || pattern.Status == corev1.ConditionTrue)
}

// JobOf returns the Job that controls a pod, or nil if that is not known.
func (s *Snapshot) JobOf(pod *Pod) *Job {
	job := s.Jobs.Get(Key{Namespace: pod.Namespace, Name: pod.Owner.Name})
	if job == nil || !pod.Owner.Is(Jobs) || job.UID != pod.Owner.UID {
		return nil
	}
	return job
}
