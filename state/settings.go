package state

// Settings are what a leader publishes about itself, so that other commands can judge the cluster as it does.
type Settings struct {
	// Values holds the settings that decide what moves, by name, each as its flag would take it.
	Values map[string]string `json:"values"`
	// NoSurge is true if the leader lacks the RBAC permission that a surge needs.
	NoSurge bool `json:"noSurge,omitzero"`
	// Leader is the process that published them. It may have stopped since.
	Leader string `json:"leader"`
	// Pod is nil for a leader outside the cluster.
	Pod *PodName `json:"pod,omitempty"`
}

// PodName says where to find a pod.
type PodName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Publish stores a leader's settings, with what only the running process knows.
func (j *Journal) Publish(settings Settings, leader string, noSurge bool) {
	settings.Leader = leader
	settings.NoSurge = noSurge
	j.Settings = &settings
}
