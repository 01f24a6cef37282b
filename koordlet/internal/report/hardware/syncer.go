package hardware

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.dev/headroom/internal/kube"
)

const (
	// resyncPeriod is how soon an object that somebody deleted or edited is put right.
	resyncPeriod = 5 * time.Minute
	firstRetry   = 2 * time.Second
	callTimeout  = 30 * time.Second
)

// syncer writes the koordlet's fields of one object, which is named after the node and owned by it.
type syncer[T any, PT interface {
	*T
	kube.Object
}] struct {
	log    *slog.Logger
	kind   string
	client kube.Resource[PT]
	merge  func(stored, ours PT)

	written  PT
	next     time.Time
	failures int
	err      error
}

// sync calls the API server when ours has changed, or when a retry or a resync is due. Unless create is set, it only
// updates.
func (k *syncer[T, PT]) sync(ctx context.Context, node *corev1.Node, ours PT, create bool) {
	ours.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}})
	if time.Now().Before(k.next) && (k.err != nil || equality.Semantic.DeepEqual(ours, k.written)) {
		return
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	delay := resyncPeriod
	if k.err = k.write(call, node.Name, ours, create); k.err == nil {
		k.written, k.failures = ours, 0
	} else {
		delay = min(firstRetry<<min(k.failures, 16), time.Minute)
		k.failures++
		if k.failures == 2 && ctx.Err() == nil { // once is a conflict with the manager
			k.log.Warn("cannot write the node's "+k.kind+"; retrying", "error", k.err)
		}
	}
	k.next = time.Now().Add(wait.Jitter(delay, 0.2))
}

func (k *syncer[T, PT]) write(ctx context.Context, name string, ours PT, create bool) error {
	stored, err := k.client.Get(ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	switch {
	case missing && !create:
		return nil
	case missing:
		stored = new(T)
		stored.SetName(name)
	case err != nil:
		return err
	}
	merged := stored.DeepCopyObject().(PT)
	merged.SetOwnerReferences(ours.GetOwnerReferences())
	k.merge(merged, ours)
	if missing {
		_, err = k.client.Create(ctx, merged, metav1.CreateOptions{})
	} else if !equality.Semantic.DeepEqual(stored, merged) {
		_, err = k.client.Update(ctx, merged, metav1.UpdateOptions{})
	}
	return err
}
