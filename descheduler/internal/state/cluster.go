package state

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

// Jobs is the resource of PodMigrationJobs.
func Jobs() schema.GroupVersionResource {
	return scheduling.GroupVersion.WithResource("podmigrationjobs")
}

// Reservations is the resource of Reservations.
func Reservations() schema.GroupVersionResource {
	return scheduling.GroupVersion.WithResource("reservations")
}

// Cluster caches what a Snapshot contains.
type Cluster struct {
	Client *kube.Client

	Jobs         *Cache[*scheduling.PodMigrationJob, *scheduling.PodMigrationJob]
	Reservations *Cache[*scheduling.Reservation, *scheduling.Reservation]
	nodes        *Cache[*corev1.Node, *Node]
	reports      *Cache[*slo.NodeMetric, *Report]
	pods         *Cache[*corev1.Pod, *Pod]
	scales       []interface{ Records() []Scale }
	podGroups    []podGroupCache
	caches       []anyCache
}

type anyCache interface {
	list(context.Context) error
	follow(context.Context)
	Synced(written string) bool
}

// NewCluster returns empty caches, to List once or to Follow.
func NewCluster(log *slog.Logger, config *rest.Config) (*Cluster, error) {
	client, err := kube.New(log, config, appsv1.AddToScheme, scheduling.AddToScheme)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Client: client}
	c.Jobs = addCache(c, Jobs(), withoutManagedFields[*scheduling.PodMigrationJob])
	c.Reservations = addCache(c, Reservations(), withoutManagedFields[*scheduling.Reservation])
	c.nodes = addCache(c, kube.Nodes(), NewNode)
	c.pods = addCache(c, kube.Pods(), NewPod)
	c.reports = addCache(c, slo.GroupVersion.WithResource("nodemetrics"), NewReport)
	c.scales = append(c.scales,
		addCache(c, appsv1.SchemeGroupVersion.WithResource("deployments"), func(d *appsv1.Deployment) Scale {
			return scaleOf("Deployment", d, d.Spec.Replicas)
		}),
		addCache(c, appsv1.SchemeGroupVersion.WithResource("replicasets"), func(r *appsv1.ReplicaSet) Scale {
			return scaleOf("ReplicaSet", r, r.Spec.Replicas)
		}),
		addCache(c, appsv1.SchemeGroupVersion.WithResource("statefulsets"), func(s *appsv1.StatefulSet) Scale {
			return scaleOf("StatefulSet", s, s.Spec.Replicas)
		}))
	addPodGroupCache(c, "scheduling.sigs.k8s.io", "v1alpha1")
	addPodGroupCache(c, "scheduling.x-k8s.io", "v1alpha1")
	addPodGroupCache(c, "scheduling.k8s.io", "v1beta1")
	return c, nil
}

func withoutManagedFields[T kube.Object](object T) T {
	object.SetManagedFields(nil)
	return object
}

func scaleOf(kind string, object kube.Object, replicas *int32) Scale {
	workload := Workload{intern(object.GetNamespace()), extension.Workload{Kind: kind, Name: intern(object.GetName())}}
	return Scale{workload, int(ptr.Deref(replicas, 1))}
}

// List reads everything once.
func (c *Cluster) List(ctx context.Context) error {
	for _, cache := range c.caches {
		if err := cache.list(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Follow keeps everything up to date until ctx ends.
func (c *Cluster) Follow(ctx context.Context) {
	var running sync.WaitGroup
	for _, cache := range c.caches {
		running.Go(func() { cache.follow(ctx) })
	}
	running.Wait()
}

// Synced reports whether every kind is listed and watched.
func (c *Cluster) Synced() bool {
	return !slices.ContainsFunc(c.caches, func(cache anyCache) bool { return !cache.Synced("") })
}

// Snapshot returns what is known now.
func (c *Cluster) Snapshot(now time.Time) *Snapshot {
	// Reservations are read before pods, so that a reservation seldom shows as taken by a pod that is not there yet.
	s := &Snapshot{
		Now: now, Jobs: c.Jobs.Records(), Reservations: c.Reservations.Records(),
		Nodes: c.nodes.Records(), Reports: c.reports.Records(), Pods: c.pods.Records(),
	}
	for _, kind := range c.scales {
		s.Scales = append(s.Scales, kind.Records()...)
	}
	for _, api := range c.podGroups {
		s.PodGroups = append(s.PodGroups, api.Records()...)
	}
	return s
}
