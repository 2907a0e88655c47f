package whatif

import (
	batchv1 "k8s.io/api/batch/v1"
)

// jobFate is what the loss of pods does to their Job.
type jobFate int

const (
	jobGoesOn jobFate = iota
	// jobOutOfRetries has passed its backoffLimit, and jobFailsByPolicy has a podFailurePolicy that ends it.
	jobOutOfRetries
	jobFailsByPolicy
	// indexFails ends only the pod's own index, but the Job then ends as failed too.
	indexFails
	// indexMayFail is for a Job with earlier failures, of which it is not known to which indexes they belong.
	indexMayFail
)

func (f jobFate) endsThePod() bool { return f != jobGoesOn && f != indexMayFail }

func (s *simulation) countJobFailure(d *displacedPod) {
	s.used.jobFailures[d.job]++
	s.used.podFailures[d.Pod]++
}

// fateOfJob follows the Job controller, which counts a pod that is deleted as failed.
// It is jobGoesOn for a pod that is not gone, or that has no known Job.
func (s *simulation) fateOfJob(d *displacedPod) jobFate {
	job := d.job
	if job == nil || s.used.podFailures[d.Pod] == 0 {
		return jobGoesOn
	}
	failures := job.Failed + s.earlier.jobFailures[job] + s.used.jobFailures[job]
	ownFailures := s.earlier.podFailures[d.Pod] + s.used.podFailures[d.Pod]
	switch {
	case job.OnDisruption == batchv1.PodFailurePolicyActionIgnore:
		return jobGoesOn
	case job.OnDisruption == batchv1.PodFailurePolicyActionFailJob:
		return jobFailsByPolicy
	case exceeds(failures, job.BackoffLimit):
		return jobOutOfRetries
	case job.OnDisruption == batchv1.PodFailurePolicyActionFailIndex, exceeds(ownFailures, job.BackoffLimitPerIndex):
		return indexFails
	case exceeds(job.Failed+ownFailures, job.BackoffLimitPerIndex):
		return indexMayFail
	}
	return jobGoesOn
}

func exceeds(failures int, limit *int32) bool { return limit != nil && failures > int(*limit) }
