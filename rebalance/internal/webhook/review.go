package webhook

import (
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

// maxReviewBytes is far more than the review of an eviction takes, even with a user who is in thousands of groups.
const maxReviewBytes = 1 << 20

// ServeHTTP answers one AdmissionReview.
func (w *Webhook) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(out, in.Body, maxReviewBytes)).Decode(&review); err != nil {
		http.Error(out, "the body is no AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	request := review.Request
	if request == nil {
		http.Error(out, "the AdmissionReview has no request", http.StatusBadRequest)
		return
	}

	pod := cluster.Key{Namespace: request.Namespace, Name: request.Name}
	a := admit(whyNeverHeld(request))
	if a.why == "" {
		a = w.answer(in.Context(), pod)
	}
	w.config.Log.Debug("reviewed an eviction", "pod", pod.String(), "user", request.UserInfo.Username, "held", a.holds, "why", a.why)

	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: !a.holds}
	if a.holds {
		// kubectl drain tries again only after this code.
		response.Result = &metav1.Status{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: a.why}
	}
	out.Header().Set("Content-Type", "application/json")
	// If the answer is lost, the API server admits the eviction.
	_ = json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// whyNeverHeld returns "" unless the request itself shows that it is to be admitted.
func whyNeverHeld(request *admissionv1.AdmissionRequest) string {
	if request.Resource.Resource != "pods" || request.SubResource != "eviction" {
		return "it is no eviction"
	}
	var eviction policyv1.Eviction
	if err := json.Unmarshal(request.Object.Raw, &eviction); err != nil {
		return fmt.Sprintf("the Eviction cannot be read: %v", err)
	}
	// kubectl drain --dry-run=server says so in the options alone.
	optionsSayDryRun := eviction.DeleteOptions != nil && len(eviction.DeleteOptions.DryRun) > 0
	switch {
	case optionsSayDryRun || ptr.Deref(request.DryRun, false):
		return "it is a dry run"
	case eviction.Annotations[state.OwnEvictionAnnotation] != "":
		return "it is respread's own"
	default:
		return ""
	}
}
