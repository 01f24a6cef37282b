package allocate

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/placement"
	"headroom.dev/headroom/schedplugins/internal/refusal"
)

// view is a node with what its pods hold.
type view struct {
	awaited awaited
	node    placement.Node
	object  *corev1.Node
	pods    cluster.PerPod[*tenant]
}

// tenant is a pod that holds something. Most pods do not, and have a nil one.
type tenant struct {
	allocation placement.Allocation
	// unplaced is set for a pod that is owed what nobody has recorded: one that is nominated to the
	// node, or one whose device plugin chose its cards.
	unplaced  *placement.Demand
	nominated *corev1.Pod
}

func (a *Allocator) readTenant(pod *corev1.Pod) *tenant {
	if pod.Spec.NodeName == "" {
		demand, _ := a.readDemand(pod)
		return &tenant{unplaced: &demand, nominated: pod}
	}
	allocation, err := placement.ReadAllocation(pod.Annotations)
	if err != nil {
		klog.Background().Error(err, "A pod's allocation cannot be read, and is not in force", "pod", klog.KObj(pod))
	}
	var unplaced *placement.Demand
	if len(allocation.Devices) == 0 && a.devices != "" {
		if devices, _ := placement.ReadDeviceDemand(pod); devices.HasDevices() {
			unplaced = &placement.Demand{DeviceDemand: devices}
		}
	}
	if allocation.Empty() && unplaced == nil {
		return nil
	}
	return &tenant{allocation: allocation, unplaced: unplaced}
}

func (a *Allocator) derive(info fwk.NodeInfo, facts *cluster.Facts, previous *view) view {
	v := view{object: info.Node(), pods: previous.pods.Refresh(info, a.readTenant)}
	machine := placement.Machine{Allocatable: cycle.Amounts(info.GetAllocatable()), Requested: cycle.Amounts(info.GetRequested())}
	if a.devices != "" {
		machine.Devices = facts.Devices
	}
	if a.topologies != "" {
		machine.Topology = facts.Topology
		if v.object == previous.object {
			machine.Rules = previous.node.Rules
		} else {
			machine.Rules = placement.ReadRules(v.object)
		}
	}
	var held []*placement.Allocation
	var owed []*tenant
	for _, pod := range v.pods {
		if t := pod.Value; t != nil {
			held = append(held, &t.allocation)
			if t.unplaced != nil {
				owed = append(owed, t)
			}
		}
	}
	v.node = *placement.NewNode(machine, held)
	for _, t := range owed {
		if placed, refused := v.node.Owe(t.unplaced, &a.options); refused == nil {
			v.node = *v.node.With(&placed.Allocation)
		} else if t.nominated != nil {
			_, lacksCPUs := v.node.Owe(&placement.Demand{CPUDemand: t.unplaced.CPUDemand}, &a.options)
			v.awaited.note(t, lacksCPUs != nil)
		}
	}
	return v
}

// awaited names nominated pods whose victims are still leaving. What comes free meanwhile is theirs.
type awaited struct{ cpus, devices *corev1.Pod }

func (w *awaited) note(t *tenant, lacksCPUs bool) {
	if t.unplaced.CPUs > 0 && lacksCPUs {
		w.cpus = t.nominated
	}
	if t.unplaced.HasDevices() {
		w.devices = t.nominated
	}
}

func (w *awaited) bars(d *placement.Demand) *refusal.Refusal {
	const reason = "node(s) were being cleared for another pod"
	switch {
	case w.devices != nil && d.HasDevices():
		return refusal.ForNow(reason, "%s/%s waits for its devices", w.devices.Namespace, w.devices.Name)
	case w.cpus != nil && d.Pins:
		return refusal.ForNow(reason, "%s/%s waits for its CPUs", w.cpus.Namespace, w.cpus.Name)
	default:
		return nil
	}
}
