package cluster

import corev1 "k8s.io/api/core/v1"

// Encoded is a pod's metadata and spec in protobuf, which takes a tenth of the
// room. Environment, probes and volumes that cannot affect a move are left out.
type Encoded string

// Decode returns a new copy of the pod, which is empty for the empty Encoded.
func (e Encoded) Decode() *corev1.Pod {
	var template corev1.PodTemplateSpec
	if err := template.Unmarshal([]byte(e)); err != nil {
		panic(err) // encode wrote it
	}
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func encode(template *corev1.PodTemplateSpec) []byte {
	whole, err := template.Marshal()
	if err != nil {
		panic(err) // generated code, which fails on no value
	}
	kept, err := encodedMask.Apply(make([]byte, 0, len(whole)), whole)
	if err != nil {
		panic(err) // Marshal wrote it
	}
	return kept
}

// Fingerprint returns a key that is the same for equal specs.
func Fingerprint(spec corev1.PodSpec) string {
	return string(encode(&corev1.PodTemplateSpec{Spec: spec}))
}
