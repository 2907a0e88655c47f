package cleanup

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/respread/respread/state"
)

// removeDrainAnnotations takes off what killed drains have left on their nodes. A drain that is at work
// writes its own again. An annotation expires by itself, so one that stays is only worth a warning.
func (c cleaner) removeDrainAnnotations(ctx context.Context) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, state.DrainAnnotation)
	nodes := c.Client.CoreV1().Nodes()
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return nodes.List(ctx, options)
	})
	pages.PageBufferSize = 0
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		node := object.(*corev1.Node)
		if !metav1.HasAnnotation(node.ObjectMeta, state.DrainAnnotation) {
			return nil
		}
		_, err := nodes.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: state.Name})
		return err
	})
	if err != nil {
		c.Log.Warn("could not remove the annotation of an earlier drain; it does no harm", "annotation", state.DrainAnnotation, "error", err)
	}
}
