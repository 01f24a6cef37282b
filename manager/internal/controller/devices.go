package controller

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

type deviceAdvertiser struct{ *Env }

// AddDevices advertises each node's devices under their older names, such as kubernetes.io/gpu.
// A kubelet refuses a pod that asks for one of those unless its node has it. It admits one that asks
// for a koordinator.sh name, and would zero such a name when it restarts, so those are not advertised.
func AddDevices(env *Env) error {
	return env.perNode("devices").Watches(&scheduling.Device{}, &handler.EnqueueRequestForObject{}).Complete(deviceAdvertiser{env})
}

func (r deviceAdvertiser) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	node, err := r.node(ctx, request.Name)
	if node == nil {
		return reconcile.Result{}, err
	}
	reported := &scheduling.Device{}
	if err := r.Manager.GetClient().Get(ctx, request.NamespacedName, reported); err != nil {
		// Without a Device, whatever the node advertises is not ours to take away.
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	wanted, totals := node.DeepCopy(), legacyTotals(reported.Spec.Devices)
	for _, list := range []corev1.ResourceList{wanted.Status.Capacity, wanted.Status.Allocatable} {
		for _, name := range extension.DeviceResources() {
			delete(list, extension.LegacyDeviceResource(name))
		}
		if list != nil {
			maps.Copy(list, totals)
		}
	}
	if sameResources(node, wanted) {
		return reconcile.Result{}, nil
	}
	return RetryStale(r.patchNode(ctx, node, wanted))
}

// legacyTotals counts unhealthy devices too. The scheduler avoids those, and a smaller total
// would have a restarting kubelet kill pods on the healthy ones.
func legacyTotals(devices []scheduling.DeviceInfo) corev1.ResourceList {
	totals := corev1.ResourceList{}
	for _, device := range devices {
		for name, counted := range map[corev1.ResourceName]corev1.ResourceName{
			extension.GPU: extension.GPUMemoryRatio, extension.GPUCore: extension.GPUCore, extension.GPUMemory: extension.GPUMemory,
			extension.GPUMemoryRatio: extension.GPUMemoryRatio, extension.RDMA: extension.RDMA, extension.FPGA: extension.FPGA,
		} {
			if amount, ok := device.Resources[counted]; ok {
				total := totals[extension.LegacyDeviceResource(name)]
				total.Add(amount)
				totals[extension.LegacyDeviceResource(name)] = total
			}
		}
	}
	return totals
}
