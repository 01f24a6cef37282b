// Package demo walks through Headroom's main job in a lab, and checks each thing that it shows.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/lab"
	"headroom.dev/headroom/internal/testbed"
)

const (
	batchMilliCPU = 200
	batchMemory   = 64 << 20
)

// Run brings up a lab, shows the three steps and takes the lab down again.
func Run(ctx context.Context, out io.Writer, name string) (err error) {
	l, err := lab.Up(ctx, lab.Options{
		Name: name, Prebuilt: true, Without: []lab.Component{lab.KoordScheduler},
		Progress: func(step string) { fmt.Fprintf(out, "... %s\n", step) },
	})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w\n%s", err, l.Logs(8))
		}
		fmt.Fprintln(out, "\n... Taking the cluster down")
		if err = errors.Join(err, l.Down()); err == nil {
			fmt.Fprintln(out, "Done, and nothing is left behind. To look around yourself: bin/lab up")
		}
	}()
	return Show(ctx, out, l, corev1.NamespaceDefault)
}

// Show runs a service pod and a batch pod in a lab that is up.
func Show(ctx context.Context, out io.Writer, l *lab.Lab, namespace string) error {
	d := demo{Lab: l, out: out, namespace: namespace}
	for _, step := range []func(context.Context) error{d.measure, d.lend, d.confine} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

type demo struct {
	*lab.Lab
	out       io.Writer
	namespace string
}

func (d demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d demo) kubectl(ctx context.Context, args ...string) error {
	output, err := d.Exec(ctx, "kubectl", append(args, "--namespace", d.namespace)...)
	d.say("$ kubectl %s\n%s", strings.Join(args, " "), output)
	return err
}

func (d demo) measure(ctx context.Context) error {
	d.say("... Starting a service pod that reserves 200m of CPU and uses almost none")
	service, err := d.RunPod(ctx, d.namespace,
		lab.NewPod("service").Class(extension.QoSLS, extension.PriorityProd).CPU("200m", "1").Memory("256Mi", "256Mi"))
	if err != nil {
		return err
	}
	d.say("... Waiting for the koordlet to report it")
	if err := testbed.Await(ctx, "a report with the service pod", func() error {
		metric, err := d.NodeMetric(ctx)
		if err != nil {
			return err
		}
		for _, pod := range metric.Status.PodsMetric {
			if pod.Namespace == service.Namespace && pod.Name == service.Name {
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

func (d demo) lend(ctx context.Context) error {
	// The first reports include the cluster's own start. A machine that stays busy is dealt with later.
	d.say("... Waiting for the node to have something to spare\n")
	settling, cancel := context.WithTimeout(ctx, 25*time.Second)
	defer cancel()
	_ = testbed.Await(settling, "spare CPU", func() error {
		batch, err := d.AwaitLending(settling)
		if err == nil && batch.MilliCPU < 2*batchMilliCPU {
			return errors.New("there is little")
		}
		return err
	})
	d.say("2. From such reports the manager works out what can be lent, and puts it in the node's allocatable.\n")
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
		d.say("  A new service counts at its request, and at less as its history grows.")
	}
	d.say("")
	return err
}

// runBatchPod copes with a busy machine. The node is the whole machine, so other work can leave it
// nothing to lend; the demo then says so and lends more than is safe.
func (d demo) runBatchPod(ctx context.Context) (*corev1.Pod, error) {
	d.say("... Starting a batch pod: batch-cpu %d up to 500, batch-memory %dMi, and no cpu or memory at all", batchMilliCPU, batchMemory>>20)
	pod, err := d.CreatePod(ctx, d.namespace, lab.NewPod("batch").Batch(fmt.Sprint(batchMilliCPU), "500", fmt.Sprint(batchMemory)))
	if err != nil {
		return nil, err
	}
	if pod, err = d.AwaitPod(ctx, pod, func(p *corev1.Pod) bool { return p.Spec.NodeName != "" || len(p.Status.Conditions) > 0 }); err != nil {
		return nil, err
	}
	if pod.Spec.NodeName == "" {
		d.say("... It does not fit: this machine is too busy to lend that much. Raising the reclaim thresholds so as to go on")
		if _, err := d.SetConfig(ctx, "colocation-config", lab.GenerousColocation); err != nil {
			return nil, err
		}
	}
	return d.AwaitPod(ctx, pod, lab.Ready)
}

func (d demo) confine(ctx context.Context) error {
	pod, err := d.runBatchPod(ctx)
	if err != nil {
		return err
	}
	want := lab.Limits{Shares: batchMilliCPU * 1024 / 1000, QuotaMicros: 50_000, MemoryBytes: batchMemory}
	born, err := d.CreatedWith(ctx, pod, "main")
	if err != nil {
		return err
	}
	cgroup := d.ContainerCgroup(pod, "main")
	d.say("\n3. Kubernetes alone would give it the least shares and no limit. The hook set all three in the")
	d.say("   request that created the container, so they held before its first instruction.\n")
	d.say("  %-24s %-22s %s", "", "runc was given", "the kernel now has")
	for i, given := range []string{fmt.Sprint(born.Shares, " shares"), fmt.Sprint(born.QuotaMicros, " us per 100 ms"), fmt.Sprint(born.MemoryBytes, " bytes")} {
		value, err := cgroup.Read(lab.LimitFiles()[i])
		if err != nil {
			return err
		}
		d.say("  %-24s %-22s %s", lab.LimitFiles()[i], given, value)
	}
	if born != want {
		return fmt.Errorf("the container was created with %+v, want %+v", born, want)
	}
	return cgroup.Check(want)
}
