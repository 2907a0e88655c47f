package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Service is the record of a Service. Its selector is empty if its endpoints come from elsewhere.
type Service struct{ Selector labels.Set }

func newService(service *corev1.Service) *Service {
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return &Service{}
	}
	return &Service{Selector: service.Spec.Selector}
}
