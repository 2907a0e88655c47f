package state

// What a move in flight leaves on other objects, so that any process can find it without the journal.
const (
	// SteerTaint is the key of the PreferNoSchedule taint on nodes where the
	// replacement is not wanted. Its value is when it expires, in Unix seconds.
	SteerTaint = "respread.io/steer"
	// SteerGate is the scheduling gate that a replacement has until its node is nominated.
	SteerGate = "respread.io/steer"
	// ReleasedLabel marks a pod that a surge took from its ReplicaSet. Its value
	// is the pod-template-hash that the pod had.
	ReleasedLabel = "respread.io/released"
)

// DrainAnnotation is on the nodes of a running `respread drain`, which renews it. Its value is when it
// expires, in Unix seconds. Until then that drain answers for the steering, and for the node's released pods.
const DrainAnnotation = "respread.io/drain"

// OwnEvictionAnnotation is on each Eviction that respread sends, so that its webhook knows them whatever the account.
const OwnEvictionAnnotation = "respread.io/own-eviction"
