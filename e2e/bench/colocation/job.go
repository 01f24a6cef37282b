package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/lab"
)

// counterDir is in memory, on the node and in jobs' pods.
const counterDir = "/run/counters"

// job is a pod whose progress can be read while it is frozen, starved or gone.
type job struct{ *corev1.Pod }

// newJob builds a pod for an arm: a batch pod for Headroom's, and one with no requests for BestEffort's.
func (b *bench) newJob(arm string) *lab.Pod {
	b.jobs++
	name := fmt.Sprint(arm, "-", b.jobs)
	switch arm {
	case headroom:
		return b.counted(batchPod(name))
	case ordinary:
		return b.counted(lab.NewPod(name).CPU("100m", ""))
	default:
		return b.counted(lab.NewPod(name))
	}
}

func (b *bench) counted(pod *lab.Pod) *lab.Pod {
	b.must(os.MkdirAll(b.Path(counterDir), 0o755))
	return pod.With(runOnce).With(func(pod *corev1.Pod, c *corev1.Container) {
		mount(pod, c, counterDir, hostPath(counterDir), false)
		c.Env = append(c.Env, corev1.EnvVar{Name: "COUNTER_FILE", Value: path.Join(counterDir, pod.Name)})
	})
}

// startJobs lends enough to admit them, and then returns to the configuration under test.
func (b *bench) startJobs(builders ...*lab.Pod) (jobs []job) {
	b.setConfig(colocationKey, generous)
	for _, pod := range b.start(builders...) {
		jobs = append(jobs, job{pod})
	}
	b.lendAsShipped()
	return jobs
}

// progress returns the units of work done, and whether the job's process still lives.
func (b *bench) progress(j job) (done int64, alive bool) {
	file, err := os.Open(b.Path(path.Join(counterDir, j.Name)))
	b.must(err)
	defer file.Close()
	b.must(binary.Read(file, binary.NativeEndian, &done))
	return done, errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// usable reports whether the job lives, and is not being evicted. It ends the stage if the job's own work has failed.
func (b *bench) usable(j job) bool {
	pod, err := b.Client.CoreV1().Pods(j.Namespace).Get(b.ctx, j.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false
	}
	b.must(err)
	const killed = 128 + int32(unix.SIGKILL)
	if ended := pod.Status.ContainerStatuses[0].State.Terminated; ended != nil && ended.ExitCode != killed && pod.DeletionTimestamp == nil {
		said, _ := b.PodLog(b.ctx, pod, "main")
		b.must(fmt.Errorf("pod %s ended with status %d: %s", pod.Name, ended.ExitCode, said))
	}
	_, alive := b.progress(j)
	return alive && pod.DeletionTimestamp == nil
}
