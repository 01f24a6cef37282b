package cluster

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/schedplugins/internal/interference"
	"headroom.dev/headroom/schedplugins/internal/load"
	"headroom.dev/headroom/schedplugins/internal/placement"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// NodeState is what Headroom's custom resources say of one node. It is immutable; a field is nil if its object is
// absent.
type NodeState struct {
	Reports
	Topology     *placement.Topology
	Devices      *placement.Devices
	Reservations *reservation.List
}

// Reports is what is stored of a NodeMetric, in which the node agent (koordlet) reports usage and pressure.
type Reports struct {
	Load         *load.Report
	Interference *interference.Report
}

// Stored is the parsed value that an informer keeps in place of a whole object. Queueing hints are given it too.
type Stored[T any] struct {
	metav1.ObjectMeta
	Value T
}

// ValueOf unwraps an argument of a queueing hint. An absent object gives the zero value.
func ValueOf[T any](object any) (value T) {
	if stored, ok := object.(*Stored[T]); ok && stored != nil {
		return stored.Value
	}
	return value
}

// watchPerNode watches a kind whose objects are named after nodes, unless that is being done already.
func watchPerNode[O any, T interface {
	*O
	kube.Object
}, V any](
	c *Cluster, resource schema.GroupVersionResource, read func(T) V, set func(*NodeState, V),
) (fwk.EventResource, error) {
	if _, watched := c.informers.ByResource[resource]; watched {
		return Event(resource), nil
	}
	transform := func(object T) *Stored[V] {
		meta := metav1.ObjectMeta{Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}
		return &Stored[V]{meta, read(object)}
	}
	_, err := Watch(c, resource, transform, func(name string, stored *Stored[V]) {
		c.nodes.update(name, func(state *NodeState) { set(state, ValueOf[V](stored)) })
	})
	return Event(resource), err
}

// WatchReports fills in NodeState.Reports and History. The event's hints are given Stored[Reports].
func (c *Cluster) WatchReports() (fwk.EventResource, error) {
	return watchPerNode(c, slo.GroupVersion.WithResource("nodemetrics"),
		func(metric *slo.NodeMetric) Reports {
			return Reports{load.ReadReport(metric), interference.ReadReport(metric)}
		},
		func(state *NodeState, reports Reports) {
			state.Reports = reports
			c.history.Store(new(c.History().With(reports.Interference, time.Now())))
		})
}

// History returns the workloads that nodes have reported as slowed by a neighbour, or as slowing one.
func (c *Cluster) History() interference.History {
	return *cmp.Or(c.history.Load(), &interference.History{})
}

// WatchTopologies fills in NodeState.Topology. The event's hints are given Stored[*placement.Topology].
func (c *Cluster) WatchTopologies() (fwk.EventResource, error) {
	layouts := &layoutCache{}
	return watchPerNode(c, nrt.SchemeGroupVersion.WithResource("noderesourcetopologies"),
		func(object *nrt.NodeResourceTopology) *placement.Topology {
			return placement.ReadTopology(object, layouts.read)
		},
		func(state *NodeState, topology *placement.Topology) {
			adjustCount(&c.nodesWithCPUPolicy, state.Topology.HasKubeletNUMAPolicy(), topology.HasKubeletNUMAPolicy())
			state.Topology = topology
		})
}

// WatchDevices fills in NodeState.Devices.
func (c *Cluster) WatchDevices() (fwk.EventResource, error) {
	return watchPerNode(c, scheduling.GroupVersion.WithResource("devices"),
		placement.ReadDevices, func(state *NodeState, devices *placement.Devices) { state.Devices = devices })
}

// AnyNodeHasCPUPolicy reports whether some node has settings that affect even a pod that asks for nothing special: see
// placement.NodePolicy.AffectsAllPods and Topology.HasKubeletNUMAPolicy. The answer may lag behind the scheduler's
// snapshot.
func (c *Cluster) AnyNodeHasCPUPolicy() bool { return c.nodesWithCPUPolicy.Load() > 0 }

// adjustCount keeps a count of the objects that have some property, given whether one had it before and after a change.
func adjustCount(count *atomic.Int64, before, after bool) {
	if after && !before {
		count.Add(1)
	} else if before && !after {
		count.Add(-1)
	}
}

// layoutCache lets machines with identical hardware share one Layout, and avoids parsing an unchanged one again.
type layoutCache struct {
	mutex   sync.Mutex
	layouts map[string]*placement.Layout
}

func (l *layoutCache) read(annotations map[string]string) (*placement.Layout, error) {
	const maxLayouts = 128
	l.mutex.Lock()
	defer l.mutex.Unlock()
	text := annotations[extension.AnnotationCPUTopology]
	if layout, ok := l.layouts[text]; ok {
		return layout, nil
	}
	layout, err := placement.ReadLayout(annotations)
	if err != nil {
		return nil, err
	}
	if l.layouts == nil || len(l.layouts) == maxLayouts {
		l.layouts = map[string]*placement.Layout{}
	}
	l.layouts[text] = layout
	return layout, nil
}
