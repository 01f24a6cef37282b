package cluster

import (
	"sync"
	"sync/atomic"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/interference"
	"headroom.dev/headroom/schedplugins/internal/load"
	"headroom.dev/headroom/schedplugins/internal/placement"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// Facts is what Headroom's objects say of one node. It is never changed; nil is an object that is absent.
type Facts struct {
	Reports
	Topology *placement.Topology
	Devices  *placement.Devices
	Holds    *reservation.Holds
}

// Reports is what is kept of a NodeMetric.
type Reports struct {
	Load     *load.Report
	Services *interference.Report
}

// Kept stands for an object in a store, and is what a queueing hint is given.
type Kept[T any] struct {
	metav1.ObjectMeta
	Value T
}

// ValueOf unwraps an argument of a queueing hint. An absent object gives the zero value.
func ValueOf[T any](object any) (value T) {
	if kept, ok := object.(*Kept[T]); ok && kept != nil {
		return kept.Value
	}
	return value
}

// watchFact follows a kind whose objects are named after nodes, unless that is being done already.
func watchFact[Object interface {
	runtime.Object
	metav1.Object
}, T any](c *Cluster, resource schema.GroupVersionResource, addToScheme func(*runtime.Scheme) error, empty Object,
	read func(Object) T, set func(*Facts, T),
) (fwk.EventResource, error) {
	if _, watched := c.watches[resource]; watched {
		return Event(resource), nil
	}
	_, err := Watch(c, Source[Object, *Kept[T]]{
		Resource: resource, AddToScheme: addToScheme, Object: empty,
		Keep: func(object Object) *Kept[T] {
			return &Kept[T]{metav1.ObjectMeta{Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}, read(object)}
		},
		Apply: func(name string, kept *Kept[T]) { c.nodes.update(name, func(f *Facts) { set(f, ValueOf[T](kept)) }) },
	})
	return Event(resource), err
}

// WatchReports fills in Facts.Reports and Known. The event's hints are given Kept[Reports].
func (c *Cluster) WatchReports() (fwk.EventResource, error) {
	return watchFact(c, slo.GroupVersion.WithResource("nodemetrics"), slo.AddToScheme, &slo.NodeMetric{},
		func(metric *slo.NodeMetric) Reports {
			return Reports{load.ReadReport(metric), interference.ReadReport(metric)}
		},
		func(f *Facts, reports Reports) {
			f.Reports = reports
			c.known.Store(new(c.Known().Learn(reports.Services, time.Now())))
		})
}

// Known returns the victims and antagonists that nodes have reported.
func (c *Cluster) Known() interference.Known {
	if known := c.known.Load(); known != nil {
		return *known
	}
	return interference.Known{}
}

// WatchTopologies fills in Facts.Topology. The event's hints are given Kept[*placement.Topology].
func (c *Cluster) WatchTopologies() (fwk.EventResource, error) {
	layouts := &layoutCache{}
	return watchFact(c, nrt.SchemeGroupVersion.WithResource("noderesourcetopologies"), nrt.AddToScheme, &nrt.NodeResourceTopology{},
		func(object *nrt.NodeResourceTopology) *placement.Topology {
			return placement.ReadTopology(object, layouts.read)
		},
		func(f *Facts, topology *placement.Topology) {
			recount(&c.policies, f.Topology.HasPolicy(), topology.HasPolicy())
			f.Topology = topology
		})
}

// WatchDevices fills in Facts.Devices.
func (c *Cluster) WatchDevices() (fwk.EventResource, error) {
	return watchFact(c, scheduling.GroupVersion.WithResource("devices"), scheduling.AddToScheme, &scheduling.Device{},
		placement.ReadDevices, func(f *Facts, devices *placement.Devices) { f.Devices = devices })
}

// AnyPolicy reports whether some node has a NUMA policy, a bind policy or amplified CPUs. It may lag behind the scheduler's view.
func (c *Cluster) AnyPolicy() bool { return c.policies.Load() > 0 }

func recount(count *atomic.Int64, before, after bool) {
	if after && !before {
		count.Add(1)
	} else if before && !after {
		count.Add(-1)
	}
}

// layoutCache lets like machines share one Layout, and spares the parsing of an unchanged one.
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
