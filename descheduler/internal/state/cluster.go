package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/feed"
)

// The resources that the descheduler writes.
const (
	Jobs         = "podmigrationjobs"
	Reservations = "reservations"
)

// Cluster mirrors what a Snapshot holds.
type Cluster struct {
	Scheme                   *runtime.Scheme
	Core, Policy, Scheduling rest.Interface

	Jobs         *feed.Mirror[*scheduling.PodMigrationJob, *scheduling.PodMigrationJob]
	Reservations *feed.Mirror[*scheduling.Reservation, *scheduling.Reservation]
	nodes        *feed.Mirror[*corev1.Node, *Node]
	reports      *feed.Mirror[*slo.NodeMetric, *Report]
	pods         *feed.Mirror[*corev1.Pod, *Pod]
	scales       []interface{ Records() []Scale }
	all          []mirror
}

type mirror struct {
	resource string
	follower
}

type follower interface {
	List(context.Context) error
	Follow(context.Context)
	Current(written string) bool
}

// NewCluster returns empty mirrors, to List once or to Follow.
func NewCluster(log *slog.Logger, config *rest.Config) (*Cluster, error) {
	c := &Cluster{Scheme: runtime.NewScheme()}
	err := errors.Join(clientscheme.AddToScheme(c.Scheme), scheduling.AddToScheme(c.Scheme), slo.AddToScheme(c.Scheme))
	client := func(group schema.GroupVersion, path, contentType string) rest.Interface {
		own := rest.CopyConfig(config)
		own.GroupVersion, own.APIPath, own.ContentType = &group, path, contentType
		own.NegotiatedSerializer = serializer.NewCodecFactory(c.Scheme).WithoutConversion()
		made, clientErr := rest.RESTClientFor(own)
		err = errors.Join(err, clientErr)
		return made
	}
	c.Core = client(corev1.SchemeGroupVersion, "/api", runtime.ContentTypeProtobuf)
	c.Policy = client(policyv1.SchemeGroupVersion, "/apis", runtime.ContentTypeJSON)
	c.Scheduling = client(scheduling.GroupVersion, "/apis", runtime.ContentTypeJSON)
	apps, metrics := client(appsv1.SchemeGroupVersion, "/apis", runtime.ContentTypeProtobuf), client(slo.GroupVersion, "/apis", runtime.ContentTypeJSON)
	if err != nil {
		return nil, err
	}

	c.Jobs = add(c, log, c.Scheduling, Jobs, withoutManagedFields[*scheduling.PodMigrationJob])
	c.Reservations = add(c, log, c.Scheduling, Reservations, withoutManagedFields[*scheduling.Reservation])
	c.nodes, c.pods = add(c, log, c.Core, "nodes", NewNode), add(c, log, c.Core, "pods", NewPod)
	c.scales = append(c.scales,
		add(c, log, apps, "deployments", func(d *appsv1.Deployment) Scale { return scaleOf("Deployment", d, d.Spec.Replicas) }),
		add(c, log, apps, "replicasets", func(r *appsv1.ReplicaSet) Scale { return scaleOf("ReplicaSet", r, r.Spec.Replicas) }),
		add(c, log, apps, "statefulsets", func(s *appsv1.StatefulSet) Scale { return scaleOf("StatefulSet", s, s.Spec.Replicas) }))
	c.reports = feed.NewMirror(log.With("resource", "nodemetrics"), feed.Reports(log, metrics), NewReport)
	c.all = append(c.all, mirror{"nodemetrics", c.reports})
	return c, nil
}

func add[T feed.Object, R any](c *Cluster, log *slog.Logger, client rest.Interface, resource string, reduce func(T) R) *feed.Mirror[T, R] {
	m := feed.NewMirror(log.With("resource", resource), cache.NewListWatchFromClient(client, resource, "", fields.Everything()), reduce)
	c.all = append(c.all, mirror{resource, m})
	return m
}

func withoutManagedFields[T feed.Object](object T) T {
	object.SetManagedFields(nil)
	return object
}

func scaleOf(kind string, object feed.Object, replicas *int32) Scale {
	return Scale{Workload{intern(object.GetNamespace()), extension.Workload{Kind: kind, Name: intern(object.GetName())}}, int(ptr.Deref(replicas, 1))}
}

// List reads everything once.
func (c *Cluster) List(ctx context.Context) error {
	for _, m := range c.all {
		if err := m.List(ctx); err != nil {
			return fmt.Errorf("listing %s: %w", m.resource, err)
		}
	}
	return nil
}

// Follow keeps everything up to date until ctx ends.
func (c *Cluster) Follow(ctx context.Context) {
	var followers sync.WaitGroup
	for _, m := range c.all {
		followers.Go(func() { m.Follow(ctx) })
	}
	followers.Wait()
}

// Current reports whether every kind is listed and watched.
func (c *Cluster) Current() bool {
	return !slices.ContainsFunc(c.all, func(m mirror) bool { return !m.Current("") })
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
	return s
}
