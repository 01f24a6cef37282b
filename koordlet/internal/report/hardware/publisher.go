// Package hardware publishes the node's NodeResourceTopology and Device.
package hardware

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Options say what a Publisher works from.
type Options struct {
	Inventory         func() *inventory.Snapshot
	Samples           *sample.Feed
	ProcRoot, SysRoot string
}

// Publisher writes the two objects when what they describe changes.
type Publisher struct {
	log     *slog.Logger
	options Options
	state   atomic.Pointer[sample.Condition]
}

// New returns a Publisher.
func New(log *slog.Logger, options Options) *Publisher { return &Publisher{log: log, options: options} }

// Conditions says whether the objects are up to date. It may be called from any goroutine.
func (p *Publisher) Conditions() []sample.Condition {
	if state := p.state.Load(); state != nil {
		return []sample.Condition{*state}
	}
	return nil
}

type (
	topologySyncer = syncer[nrt.NodeResourceTopology, *nrt.NodeResourceTopology]
	deviceSyncer   = syncer[scheduling.Device, *scheduling.Device]
)

func newSyncers(log *slog.Logger, client *kube.Client) (*topologySyncer, *deviceSyncer) {
	topologies := kube.For[nrt.NodeResourceTopology](client, nrt.SchemeGroupVersion.WithResource("noderesourcetopologies"))
	devices := kube.For[scheduling.Device](client, scheduling.GroupVersion.WithResource("devices"))
	return &topologySyncer{log: log, kind: "NodeResourceTopology", client: topologies, merge: mergeTopology},
		&deviceSyncer{log: log, kind: "Device", client: devices, merge: mergeDevices}
}

// Run publishes until ctx ends.
func (p *Publisher) Run(ctx context.Context, client *kube.Client) {
	topologies, devices := newSyncers(p.log, client)
	var machine *topology.Topology
	var model topology.Model
	var modelErr error
	for ctx.Err() == nil {
		snapshot := p.options.Inventory()
		// The shared CPU pools are the CPUs that no pod has exclusively. Worked out from only some of the pods, they
		// would include CPUs that are taken.
		if snapshot.Synced && snapshot.Node != nil {
			if snapshot.Topology != machine { // read again each minute, and on hotplug
				machine = snapshot.Topology
				model, modelErr = topology.ReadModel(p.options.ProcRoot, p.options.SysRoot)
			}
			topologies.sync(ctx, snapshot.Node, describeTopology(snapshot, model), true)
			if s := p.options.Samples.Latest(); s != nil && s.Devices != nil {
				devices.sync(ctx, snapshot.Node, describeDevices(s.Devices), len(s.Devices.List) > 0)
			}
			p.state.Store(condition(machine, errors.Join(modelErr, topologies.err, devices.err)))
		}
		select {
		case <-ctx.Done():
		case <-snapshot.Superseded():
		case <-time.After(10 * time.Second):
		}
	}
}

func condition(machine *topology.Topology, err error) *sample.Condition {
	if err != nil {
		return &sample.Condition{Type: slo.ConditionTopology, Reason: "NotPublished", Message: err.Error()}
	}
	return &sample.Condition{
		Type: slo.ConditionTopology, Available: true, Reason: "Published",
		Message: fmt.Sprintf("CPUs: %d, cores: %d, sockets: %d, NUMA nodes: %d", len(machine.CPUs),
			len(machine.Cores()), len(machine.Sockets()), len(machine.Nodes)),
	}
}
