package cluster

import corev1 "k8s.io/api/core/v1"

// Encoded is a pod's metadata and spec in protobuf, which takes a tenth of the
// room. Environment, probes and volumes that cannot affect a move are left out.
type Encoded string

// Decode returns a new copy of the pod, which is empty for the empty Encoded.
func (e Encoded) Decode() *corev1.Pod {
	var template corev1.PodTemplateSpec
	mustDecode(template.Unmarshal([]byte(e)))
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func encode(template *corev1.PodTemplateSpec) []byte {
	whole := mustEncode(template.Marshal())
	return mustEncode(encodedMask.Apply(make([]byte, 0, len(whole)), whole))
}

// mustEncode is for generated code, which fails on no value, and for a mask on what that has written.
func mustEncode(encoded []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return encoded
}

// mustDecode is for what this package has encoded.
func mustDecode(err error) {
	if err != nil {
		panic(err)
	}
}

// Fingerprint returns a key that is the same for equal specs.
func Fingerprint(spec corev1.PodSpec) string {
	return string(encode(&corev1.PodTemplateSpec{Spec: spec}))
}
