package demo

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv"
)

// settleTime is three of the lab's windows of measurement.
const settleTime = 45 * time.Second

func (d *demo) measure(ctx context.Context) (err error) {
	d.say("... Starting a service, and a client for it, that together request a quarter of the machine's CPU")
	d.service, err = d.tenants.StartService(ctx, 0.25)
	if err != nil {
		return err
	}
	d.say("... Waiting for the koordlet to report it")
	if err := testenv.Await(ctx, "a report with the service pod", func() error {
		metric, err := d.NodeMetric(ctx)
		if err != nil {
			return err
		}
		for _, pod := range metric.Status.PodsMetric {
			if pod.Namespace == d.namespace && pod.Name == d.service.Server.Name {
				return nil
			}
		}
		return errors.New("the report does not list it")
	}); err != nil {
		return err
	}
	d.say("\n1. The koordlet reports what the node really uses.\n")
	return d.kubectl(ctx, "get", "nodemetric")
}

func (d *demo) lend(ctx context.Context) error {
	d.say("2. One switch, \"enable\": true in colocation-config, has the node lend what is spare and protect its services.")
	if err := d.configure(ctx, "colocation-config", lab.DefaultColocation); err != nil {
		return err
	}
	// The first reports include the cluster's own start. A machine that stays busy is dealt with later.
	d.say("... Waiting for the node to have something to spare\n")
	settling, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	_ = testenv.Await(settling, "spare CPU", func() error {
		batch, err := d.AwaitLending(settling)
		if err == nil && batch.MilliCPU < jobMilliCPU*3/2 {
			return errors.New("there is little")
		}
		return err
	})
	node, err := d.Node(ctx)
	if err != nil {
		return err
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, extension.BatchCPU, extension.BatchMemory} {
		quantity := node.Status.Allocatable[name]
		d.say("  %-28s %s", name, &quantity)
	}
	lending, err := extension.ReadLending(node.Annotations)
	if err == nil && lending != nil && lending.CPU != nil && lending.Memory != nil {
		const formula = "  %-12s = %d capacity - %d margin - %d system - %d pods, in %s and never below 0"
		cpu, memory := lending.CPU, lending.Memory
		d.say("\n"+formula, "batch-cpu", cpu.Capacity, cpu.Margin, cpu.System, cpu.Pods, "millicores")
		d.say(formula, "batch-memory", memory.Capacity>>20, memory.Margin>>20, memory.System>>20, memory.Pods>>20, "MiB")
		d.say("  A new service counts at its request, which fades into its use over 15 minutes. So here the job comes before most services.")
	}
	d.say("")
	return err
}
