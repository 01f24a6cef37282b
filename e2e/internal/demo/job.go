package demo

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/lab"
	"headroom.dev/headroom/internal/testbed"
)

const (
	jobMilliCPU = 200
	jobMemory   = 64 << 20

	profile = `apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata: {name: demo}
spec:
  selector: {matchLabels: {app: demo-job}}
  qosClass: BE
  priorityClassName: koord-batch`
)

// jobPod knows nothing of Headroom. It asks for little, and may use the whole machine.
func jobPod() *lab.Pod {
	memory := fmt.Sprint(jobMemory)
	return lab.NewPod("job").Label("app", "demo-job").CPU(fmt.Sprint(jobMilliCPU, "m"), fmt.Sprint(runtime.NumCPU())).Memory(memory, memory)
}

func (d *demo) convert(ctx context.Context) error {
	d.say("\n4. A profile turns that job into batch work as it is created, with no change to its manifest.\n")
	d.say("  %s\n", strings.ReplaceAll(profile, "\n", "\n  "))
	if err := d.Apply(ctx, []byte(profile)); err != nil {
		return err
	}
	d.undo = append(d.undo, func() error {
		_, err := d.Exec(ctx, "kubectl", "delete", "clustercolocationprofile", "demo")
		return err
	})
	err := testbed.Await(ctx, "the profile to take effect", func() error {
		pod, err := d.Client.CoreV1().Pods(d.namespace).Create(ctx, &jobPod().Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && extension.Tier(pod) != extension.PriorityBatch {
			return errors.New("the pod is unchanged")
		}
		return err
	})
	if err != nil {
		return err
	}
	if d.job, err = d.runAsBatch(ctx); err != nil {
		return err
	}
	return d.kubectl(ctx, "get", "pod", "job", "--output", "custom-columns=PRIORITY:.spec.priorityClassName,REQUESTS:.spec.containers[0].resources.requests")
}

// runAsBatch copes with a busy machine. The node is the whole machine, so other work can leave it
// nothing to lend; the demo then says so and lends more than is safe.
func (d *demo) runAsBatch(ctx context.Context) (*corev1.Pod, error) {
	pod, err := d.tenants.Create(ctx, jobPod())
	if err != nil {
		return nil, err
	}
	if pod, err = d.AwaitPod(ctx, pod, func(p *corev1.Pod) bool { return p.Spec.NodeName != "" || len(p.Status.Conditions) > 0 }); err != nil {
		return nil, err
	}
	if pod.Spec.NodeName == "" {
		d.say("... It does not fit: this machine has been too busy to lend that much. Raising the reclaim thresholds so as to go on")
		if err := d.configure(ctx, "colocation-config", lab.GenerousColocation); err != nil {
			return nil, err
		}
	}
	return d.tenants.Await(ctx, pod)
}

func (d *demo) confine(ctx context.Context) error {
	want := lab.Limits{Shares: jobMilliCPU * 1024 / 1000, QuotaMicros: int64(runtime.NumCPU()) * 100_000, MemoryBytes: jobMemory}
	born, err := d.CreatedWith(ctx, d.job, "main")
	if err != nil {
		return err
	}
	cgroup := d.ContainerCgroup(d.job, "main")
	d.say("5. Kubernetes alone would now give it the least shares and no limit. The hook set all three in the")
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
