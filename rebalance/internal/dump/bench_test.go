package dump

import (
	"fmt"
	"strings"
	"testing"
)

// productionPod returns a pod with the bulk of a real one.
func productionPod(b *testing.B) object {
	pod := sampleObjects(b)[2]
	var env, containers, statuses []object
	for i := range 15 {
		env = append(env, object{"name": fmt.Sprint("SETTING_", i), "value": "a value of the usual length"})
	}
	probe := object{"httpGet": object{"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
	for _, name := range []string{"app", "sidecar"} {
		containers = append(containers, object{
			"name": name, "image": "example/" + name + ":1.2.3", "env": env, "livenessProbe": probe, "readinessProbe": probe,
			"resources":    object{"requests": object{"cpu": "100m", "memory": "128Mi"}, "limits": object{"memory": "256Mi"}},
			"volumeMounts": []object{{"name": "config", "mountPath": "/etc/config"}, {"name": "token", "mountPath": "/var/run/token"}},
		})
		statuses = append(statuses, object{
			"name": name, "ready": true, "imageID": strings.Repeat("f", 90), "containerID": strings.Repeat("c", 77),
			"state": object{"running": object{"startedAt": "2026-03-01T10:00:03Z"}},
		})
	}
	pod["spec"].(object)["containers"], pod["status"].(object)["containerStatuses"] = containers, statuses
	return pod
}

func BenchmarkRead(b *testing.B) {
	const pods = 10_000
	node, pod := sampleObjects(b)[0], productionPod(b)
	for name, form := range map[string]struct{ start, item, end string }{
		"JSON": {`{"items":[` + asJSON(node), "," + strings.ReplaceAll(asJSON(pod), "\n", "\n        "), `],"kind":"List"}`},
		"YAML": {"items:\n" + asYAML([]object{node}), asYAML([]object{pod}), "kind: List\n"},
	} {
		var text strings.Builder
		text.WriteString(form.start)
		for i := range pods {
			text.WriteString(strings.ReplaceAll(form.item, "dns-5d8f-a", fmt.Sprint("dns-", i)))
		}
		text.WriteString(form.end)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			b.ReportAllocs()
			for b.Loop() {
				if got, err := readText(b, text.String()); err != nil || got.Cluster.Pods.Len() != pods {
					b.Fatalf("want %d pods, got error %v", pods, err)
				}
			}
		})
	}
}
