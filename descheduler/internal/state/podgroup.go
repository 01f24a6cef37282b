package state

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.dev/headroom/internal/cluster"
)

// PodGroupObject is what the descheduler reads of a PodGroup, in any of the APIs that have one.
type PodGroupObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		MinMember int32 `json:"minMember"`
		// The rest is Kubernetes' own. Its policy "basic" has no minimum.
		SchedulingPolicy struct {
			Gang struct {
				MinCount int32 `json:"minCount"`
			} `json:"gang"`
		} `json:"schedulingPolicy"`
		DisruptionMode struct {
			All *struct{} `json:"all"`
		} `json:"disruptionMode"`
	} `json:"spec"`
}

// DeepCopyObject implements runtime.Object.
func (o *PodGroupObject) DeepCopyObject() runtime.Object {
	return &PodGroupObject{TypeMeta: o.TypeMeta, ObjectMeta: *o.DeepCopy(), Spec: o.Spec}
}

// PodGroup is the record of a PodGroup.
type PodGroup struct {
	cluster.Key
	minimum int
}

// NewPodGroup keeps what the descheduler needs of a PodGroup.
func NewPodGroup(object *PodGroupObject) PodGroup {
	key, spec := cluster.Key{Namespace: object.Namespace, Name: object.Name}, &object.Spec
	if spec.DisruptionMode.All != nil {
		return PodGroup{key, unknownMinimum}
	}
	return PodGroup{key, int(max(spec.MinMember, spec.SchedulingPolicy.Gang.MinCount))}
}

// podGroupCache is for an API that a cluster may lack. Nothing waits for it, since a gang whose minimum is unknown loses no pod.
type podGroupCache struct {
	*Cache[*PodGroupObject, PodGroup]
}

func addPodGroupCache(c *Cluster, group, version string) {
	resource := schema.GroupVersionResource{Group: group, Version: version, Resource: "podgroups"}
	cache := podGroupCache{newCache(c, resource, NewPodGroup)}
	c.podGroups = append(c.podGroups, cache)
	c.caches = append(c.caches, cache)
}

func (c podGroupCache) Synced(string) bool { return true }

func (c podGroupCache) list(ctx context.Context) error {
	if err := c.Cache.list(ctx); !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// follow waits quietly until the API is served.
func (c podGroupCache) follow(ctx context.Context) {
	err := wait.PollUntilContextCancel(ctx, time.Minute, true, func(ctx context.Context) (served bool, _ error) {
		_, err := c.resource.ListWatch().ListWithContext(ctx, metav1.ListOptions{Limit: 1})
		return !apierrors.IsNotFound(err), nil
	})
	if err == nil {
		c.Cache.follow(ctx)
	}
}
