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
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/kube"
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
	state   atomic.Pointer[sample.Capability]
}

// New returns a Publisher.
func New(log *slog.Logger, options Options) *Publisher { return &Publisher{log: log, options: options} }

// Capabilities says whether the objects are up to date. It may be called from any goroutine.
func (p *Publisher) Capabilities() []sample.Capability {
	if state := p.state.Load(); state != nil {
		return []sample.Capability{*state}
	}
	return nil
}

type (
	topologyKeeper = keeper[nrt.NodeResourceTopology, *nrt.NodeResourceTopology]
	deviceKeeper   = keeper[scheduling.Device, *scheduling.Device]
)

func newKeepers(log *slog.Logger, client *kube.Client) (*topologyKeeper, *deviceKeeper, error) {
	topologies, topologyErr := kube.Resource[nrt.NodeResourceTopology, nrt.NodeResourceTopologyList](client, nrt.SchemeGroupVersion.WithResource("noderesourcetopologies"), "")
	devices, deviceErr := kube.Resource[scheduling.Device, scheduling.DeviceList](client, scheduling.GroupVersion.WithResource("devices"), "")
	if err := errors.Join(topologyErr, deviceErr); err != nil {
		return nil, nil, err
	}
	return &topologyKeeper{log: log, kind: "NodeResourceTopology", client: topologies.Client, merge: mergeTopology},
		&deviceKeeper{log: log, kind: "Device", client: devices.Client, merge: mergeDevices}, nil
}

// Run publishes until ctx ends.
func (p *Publisher) Run(ctx context.Context, client *kube.Client) error {
	topologies, devices, err := newKeepers(p.log, client)
	if err != nil {
		return err
	}
	var machine *topology.Topology
	var model topology.Model
	var modelErr error
	for ctx.Err() == nil {
		snapshot := p.options.Inventory()
		// Pools worked out from only some of the pods would offer CPUs that are taken.
		if snapshot.Complete && snapshot.Node != nil {
			if snapshot.Topology != machine { // read again each minute, and on hotplug
				machine = snapshot.Topology
				model, modelErr = topology.ReadModel(p.options.ProcRoot, p.options.SysRoot)
			}
			topologies.keep(ctx, snapshot.Node, describeTopology(snapshot, model), true)
			if s := p.options.Samples.Latest(); s != nil && s.Devices != nil {
				devices.keep(ctx, snapshot.Node, describeDevices(s.Devices), len(s.Devices.List) > 0)
			}
			p.state.Store(capability(machine, errors.Join(modelErr, topologies.err, devices.err)))
		}
		select {
		case <-ctx.Done():
		case <-snapshot.Superseded():
		case <-time.After(10 * time.Second):
		}
	}
	return nil
}

func capability(machine *topology.Topology, err error) *sample.Capability {
	if err != nil {
		return &sample.Capability{Type: slo.ConditionTopology, Reason: "NotPublished", Message: err.Error()}
	}
	return &sample.Capability{
		Type: slo.ConditionTopology, Available: true, Reason: "Published",
		Message: fmt.Sprintf("CPUs: %d, cores: %d, sockets: %d, NUMA nodes: %d", len(machine.CPUs), len(machine.Cores()), len(machine.Sockets()), len(machine.Nodes)),
	}
}
