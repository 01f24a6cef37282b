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
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv"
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
	d.say("3. A profile turns a job into batch work as it is created, with no change to its manifest.\n")
	d.say("  %s\n", strings.ReplaceAll(profile, "\n", "\n  "))
	if err := d.Apply(ctx, []byte(profile)); err != nil {
		return err
	}
	d.undo = append(d.undo, func() error {
		_, err := d.Exec(ctx, "kubectl", "delete", "clustercolocationprofile", "demo")
		return err
	})
	// This pod asks for nothing, so it needs no room.
	err := testenv.Await(ctx, "the profile to take effect", func() error { return d.tryPod(ctx, lab.NewPod("probe").Label("app", "demo-job")) })
	if err != nil {
		return err
	}
	if d.job, err = d.runAsBatch(ctx); err != nil {
		return err
	}
	return d.kubectl(ctx, "get", "pod", "job", "--output", "custom-columns=CLASS:.spec.priorityClassName,PRIORITY:.spec.priority,REQUESTS:.spec.containers[0].resources.requests")
}

// tryPod fails unless the profile would change a pod.
func (d *demo) tryPod(ctx context.Context, pod *lab.Pod) error {
	stored, err := d.Client.CoreV1().Pods(d.namespace).Create(ctx, &pod.Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil && len(extension.ProfilesOf(stored)) == 0 {
		return errors.New("the pod is unchanged")
	}
	return err
}

// lendMore copes with a busy machine. The node is the whole machine, so other work can leave it
// nothing to lend; the demo then says so and lends more than is safe.
func (d *demo) lendMore(ctx context.Context) error {
	d.say("... It does not fit: this machine has been too busy to lend that much. Raising the reclaim thresholds so as to go on")
	return d.configure(ctx, "colocation-config", lab.GenerousColocation)
}

func (d *demo) runAsBatch(ctx context.Context) (*corev1.Pod, error) {
	// The job has no controller, so the profile changes it only while there is room.
	fits := func() error { return d.tryPod(ctx, jobPod()) }
	if fits() != nil {
		if err := d.lendMore(ctx); err != nil {
			return nil, err
		}
		if err := testenv.Await(ctx, "room for the job", fits); err != nil {
			return nil, err
		}
	}
	pod, err := d.tenants.Create(ctx, jobPod())
	if err != nil {
		return nil, err
	}
	if pod, err = d.AwaitPod(ctx, pod, func(p *corev1.Pod) bool { return p.Spec.NodeName != "" || len(p.Status.Conditions) > 0 }); err != nil {
		return nil, err
	}
	if pod.Spec.NodeName == "" {
		if err := d.lendMore(ctx); err != nil {
			return nil, err
		}
	}
	return d.tenants.Await(ctx, pod)
}

func (d *demo) confine(context.Context) error {
	d.say("4. Kubernetes does not enforce lent resources, and must not count them as cpu. The koordlet set the limits before the job started.\n")
	cgroup := d.PodCgroup(d.job)
	for _, file := range lab.LimitFiles() {
		value, err := cgroup.Read(file)
		if err != nil {
			return err
		}
		d.say("  %-24s %s", file, value)
	}
	d.say("")
	return cgroup.Check(lab.Limits{Shares: 2, QuotaMicros: int64(runtime.NumCPU()) * 100_000, MemoryBytes: jobMemory})
}
