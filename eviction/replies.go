package eviction

import (
	"errors"
	"net/http"
	"regexp"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Only its text tells a 500 that came before the write from etcd's, whose write may still land.
var (
	deniedByWebhook       = regexp.MustCompile(`^admission webhook ".*" denied the request`)
	stoppedBeforeTheWrite = regexp.MustCompile(`^(Internal error occurred: failed calling webhook|This pod has more than one PodDisruptionBudget)`)
)

// isRefusal reports whether the API server answered a request with a 4xx status, so that it had no effect.
func isRefusal(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusRequestTimeout
}

// isDenial reports whether RBAC or admission forbids a request. Unlike other refusals, that does not pass by itself.
func isDenial(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || answerMatches(err, deniedByWebhook)
}

// hadNoEffect reports whether a write to the victim certainly did nothing, so that there is no doubt to wait out.
func hadNoEffect(err error) bool {
	return isRefusal(err) || isDenial(err) || answerMatches(err, stoppedBeforeTheWrite)
}

// isBudgetRefusal reports whether a PodDisruptionBudget refused an eviction. One more Ready pod may change that.
func isBudgetRefusal(err error) bool {
	return apierrors.IsTooManyRequests(err) && !answerMatches(err, deniedByWebhook)
}

func answerMatches(err error, text *regexp.Regexp) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && text.MatchString(answer.Error())
}

// describe adds the cause, which names the budget.
func describe(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return err.Error() + " " + cause.Message
	}
	return err.Error()
}

// orNil turns the error of an object that does not exist into nil.
func orNil[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}
