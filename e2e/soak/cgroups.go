package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/e2e/internal/lab"
)

const (
	leastShares = 2
	// idleShares is what the kernel shows for a cgroup with cpu.idle.
	idleShares = 3
)

// checkCgroups waits until every bound pod runs and every cgroup holds what the settings call for.
func (s *soak) checkCgroups(ctx context.Context, want settings) {
	var a audit
	err := await(ctx, "the cgroups", func() error {
		pods, err := s.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		a = audit{lab: s.Lab, want: want}
		a.node(pods.Items)
		return errors.Join(a.errs...)
	})
	s.findings.count(values, a.values)
	if err != nil {
		s.findings.miss(wrongCgroups, "%v", err)
	}
}

// audit works out the right values by itself, sharing no code with the rules that it checks.
type audit struct {
	lab    *lab.Lab
	want   settings
	values int
	errs   []error
}

func (a *audit) node(pods []corev1.Pod) {
	shared, err := cpusOf(a.lab.Cgroup("/kubepods"))
	a.errs = append(a.errs, err)
	for i := range pods {
		shared = shared.Difference(ownCPUs(&pods[i]))
	}
	for i := range pods {
		switch pod := &pods[i]; {
		case pod.Spec.NodeName == "" && (kindOf(pod) == service || kindOf(pod) == plain || kindOf(pod) == batch):
			a.errs = append(a.errs, fmt.Errorf("%s is not scheduled: %v", pod.Name, pod.Status.Conditions))
		case pod.Spec.NodeName == "" || finished(pod):
		case runningContainer(pod) == "" || pod.DeletionTimestamp != nil:
			a.errs = append(a.errs, fmt.Errorf("%s is starting or stopping: %+v", pod.Name, pod.Status.ContainerStatuses))
		default:
			a.pod(pod, shared)
		}
	}
	bestEffort := a.lab.Cgroup("/kubepods/besteffort")
	want := lab.Limits{Shares: leastShares, QuotaMicros: lab.Unlimited, MemoryBytes: lab.Unlimited}
	// On cgroup v1 it may have batch's memory cap, which follows the machine's use.
	if limit, _ := bestEffort.Counter(lab.LimitFiles()[2], ""); !lab.CgroupV2() && limit < 1<<62 {
		want.MemoryBytes = limit
	}
	a.limits("besteffort", bestEffort, want)
}

func (a *audit) pod(pod *corev1.Pod, cpus cpuset.CPUSet) {
	const quota = limitMilliCPU * 100
	k, outer, inner := kindOf(pod), a.lab.PodCgroup(pod), a.lab.ContainerCgroup(pod, "main")
	container := lab.Limits{Shares: leastShares, QuotaMicros: quota / a.want.ratio, MemoryBytes: limitBytes}
	whole := container
	var idle, burst int64
	switch {
	case k == exclusive:
		container.Shares, container.QuotaMicros, cpus = 1024, lab.Unlimited, ownCPUs(pod)
		whole = container
	case k.isBatch():
		container.Shares = 128
		if a.want.idle {
			idle, container.Shares = 1, idleShares
		}
	default:
		whole.QuotaMicros = quota // room for a container that starts without its hook
		if a.want.burst {
			burst = container.QuotaMicros
		}
	}
	a.limits(pod.Name, outer, whole)
	a.limits(pod.Name, inner, container)
	a.number(pod.Name, outer, "cpu.idle", 0)
	a.number(pod.Name, inner, "cpu.idle", idle)
	a.number(pod.Name, outer, lab.BurstFile(), burst)
	a.number(pod.Name, inner, lab.BurstFile(), burst)

	// The sandbox's cgroup is among these.
	leaves, _ := filepath.Glob(filepath.Join(filepath.Dir(outer.File("cpuset.cpus")), "*", "cpuset.cpus"))
	for _, file := range leaves {
		leaf := a.lab.Cgroup(path.Join(outer.Name, filepath.Base(filepath.Dir(file))))
		got, err := cpusOf(leaf)
		if err == nil && !got.Equals(cpus) {
			err = fmt.Errorf("cgroup %s has CPUs %s, want %s", leaf.Name, got, cpus)
		}
		a.note(pod.Name, 1, err)
	}
}

func (a *audit) limits(owner string, c lab.Cgroup, want lab.Limits) {
	a.note(owner, len(lab.LimitFiles()), c.Check(want))
}

// number passes over a file that the kernel is too old to have.
func (a *audit) number(owner string, c lab.Cgroup, file string, want int64) {
	got, err := c.Read(file)
	if errors.Is(err, os.ErrNotExist) {
		return
	}
	if err == nil && got != fmt.Sprint(want) {
		err = fmt.Errorf("cgroup %s: %s is %s, want %d", c.Name, file, got, want)
	}
	a.note(owner, 1, err)
}

func (a *audit) note(owner string, values int, err error) {
	a.values += values
	if err != nil {
		a.errs = append(a.errs, fmt.Errorf("%s: %w", owner, err))
	}
}

func cpusOf(c lab.Cgroup) (cpuset.CPUSet, error) {
	file := "cpuset.effective_cpus"
	if lab.CgroupV2() {
		file = "cpuset.cpus.effective"
	}
	text, err := c.Read(file)
	if err != nil {
		return cpuset.New(), err
	}
	return cpuset.Parse(text)
}
