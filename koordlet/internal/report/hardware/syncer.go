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
	merge  func(stored, desired PT)

	written  PT
	nextSync time.Time
	failures int
	err      error
}

// sync calls the API server when the desired fields have changed, or when a retry or a resync is due. Unless create is
// set, it only updates.
func (s *syncer[T, PT]) sync(ctx context.Context, node *corev1.Node, desired PT, create bool) {
	desired.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}})
	if time.Now().Before(s.nextSync) && (s.err != nil || equality.Semantic.DeepEqual(desired, s.written)) {
		return
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	delay := resyncPeriod
	if s.err = s.write(call, node.Name, desired, create); s.err == nil {
		s.written, s.failures = desired, 0
	} else {
		delay = min(firstRetry<<min(s.failures, 16), time.Minute)
		s.failures++
		if s.failures == 2 && ctx.Err() == nil { // a single failure is usually a conflict with koord-manager
			s.log.Warn("cannot write the node's "+s.kind+"; retrying", "error", s.err)
		}
	}
	s.nextSync = time.Now().Add(wait.Jitter(delay, 0.2))
}

func (s *syncer[T, PT]) write(ctx context.Context, name string, desired PT, create bool) error {
	stored, err := s.client.Get(ctx, name, metav1.GetOptions{})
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
	merged.SetOwnerReferences(desired.GetOwnerReferences())
	s.merge(merged, desired)
	if missing {
		_, err = s.client.Create(ctx, merged, metav1.CreateOptions{})
	} else if !equality.Semantic.DeepEqual(stored, merged) {
		_, err = s.client.Update(ctx, merged, metav1.UpdateOptions{})
	}
	return err
}
