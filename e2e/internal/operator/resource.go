package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
)

// definition is a CustomResourceDefinition that takes any field. Its arguments are the plural, group, kind, version and AppLabel.
const definition = `{
	"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
	"metadata": {"name": "%[1]s.%[2]s", "labels": {%[5]q: ""}},
	"spec": {
		"group": %[2]q, "scope": "Namespaced", "names": {"plural": %[1]q, "kind": %[3]q},
		"versions": [{
			"name": %[4]q, "served": true, "storage": true, "subresources": {"status": {}},
			"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
		}]
	}
}`

func (o *operator) plural() string { return strings.ToLower(o.kind.Kind) + "s" }

func (o *operator) collection() string {
	return path.Join("/apis", o.kind.GroupVersion().String(), "namespaces", o.Meta().Namespace, o.plural())
}

func (o *operator) post(ctx context.Context, collection string, body []byte) ([]byte, error) {
	result := o.client.Discovery().RESTClient().Post().AbsPath(collection).SetHeader("Content-Type", "application/json").Body(body).Do(ctx)
	answer, _ := result.Raw() // Error says more
	return answer, result.Error()
}

// create installs the kind and creates the workload's object.
func (o *operator) create(ctx context.Context) error {
	crd := fmt.Appendf(nil, definition, o.plural(), o.kind.Group, o.kind.Kind, o.kind.Version, cluster.AppLabel)
	if _, err := o.post(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	meta := o.Meta()
	meta.Annotations = o.Annotations
	spec := fields{"replicas": o.replicas, "selector": cluster.Selector(o.Name), "template": cluster.Template(o.Name, o.image, o.Pod)}
	if o.isBlueGreen() {
		spec["replicas"] = o.replicas - o.updated()
		spec["strategy"] = fields{"blueGreen": fields{"activeService": o.Name, "previewReplicaCount": o.updated()}}
		if err := cluster.Create(ctx, o.client, o.activeService()); err != nil {
			return err
		}
	}
	object, err := json.Marshal(fields{"apiVersion": o.kind.GroupVersion().String(), "kind": o.kind.Kind, "metadata": meta, "spec": spec})
	if err != nil {
		return err
	}
	// A new kind is served a moment later.
	return cluster.Eventually(ctx, func() error {
		answer, err := o.post(ctx, o.collection(), object)
		if err != nil {
			return err
		}
		var created metav1.PartialObjectMetadata
		err = json.Unmarshal(answer, &created)
		o.uid = created.UID
		return err
	})
}
