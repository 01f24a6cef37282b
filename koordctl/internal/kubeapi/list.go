package kubeapi

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const pageSize = "250"

// Each visits the objects at an API path that a field selector matches. It holds one page at a time.
func Each[T any](ctx context.Context, c *Client, path, selector string, visit func(*T)) error {
	type page struct {
		Metadata metav1.ListMeta
		Items    []T
	}
	for next := ""; ; {
		list, err := do[page](ctx, c.rest.Get().AbsPath(path).Param("fieldSelector", selector).Param("limit", pageSize).Param("continue", next))
		if err != nil {
			return err
		}
		for i := range list.Items {
			visit(&list.Items[i])
		}
		if next = list.Metadata.Continue; next == "" {
			return nil
		}
	}
}
