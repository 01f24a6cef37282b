package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/tenancy"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/verdict"
)

const (
	thresholdKey, qosKey, burstKey, appsKey, systemKey = "resource-threshold-config", "resource-qos-config", "cpu-burst-config", "host-application-config", "system-config"

	colocationKey = "colocation-config"

	// configTime is ample for a setting to pass through the manager to the kernel.
	configTime = 2 * time.Second
)

// bench is a lab whose methods end the stage at the first error.
type bench struct {
	*lab.Lab
	ctx context.Context
	settings
	tenants *tenancy.Tenants
	line    *verdict.Line

	koordletStopped bool
	// jobs counts the pods that have been given a numbered name.
	jobs int
}

type failure struct{ error }

func (b *bench) must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// stage runs one, on a node that has no pods and lends generously.
func (b *bench) stage(run func(), followsAnother bool) (err error) {
	defer func() {
		if r := recover(); r != nil {
			f, ours := r.(failure)
			err = f.error
			if !ours {
				panic(r)
			}
		}
	}()
	if followsAnother {
		b.startKoordlet()
		b.must(b.deletePods())
		b.setConfig(colocationKey, generous)
	}
	b.configure(nil)
	run()
	return nil
}

func (b *bench) deletePods() error {
	pods := b.Client.CoreV1().Pods("default")
	b.must(pods.DeleteCollection(b.ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, metav1.ListOptions{}))
	return testenv.Await(b.ctx, "the pods to go", func() error {
		left, err := pods.List(b.ctx, metav1.ListOptions{})
		if err == nil && len(left.Items) > 0 {
			err = fmt.Errorf("%d are left", len(left.Items))
		}
		return err
	})
}

// configure sets these keys, and removes the others that stages use.
func (b *bench) configure(config map[string]string) {
	defaults := map[string]string{thresholdKey: lab.Unprotected}
	for _, key := range strategyKeys() {
		b.setConfig(key, cmp.Or(config[key], defaults[key]))
	}
}

func strategyKeys() []string { return []string{thresholdKey, qosKey, burstKey, appsKey, systemKey} }

func (b *bench) setConfig(key, value string) {
	_, err := b.SetConfig(b.ctx, key, value)
	b.must(err)
}

func (b *bench) sleep(d time.Duration) {
	select {
	case <-b.ctx.Done():
		b.must(b.ctx.Err())
	case <-time.After(d):
	}
}

func (b *bench) start(builders ...*lab.Pod) []*corev1.Pod {
	pods, err := b.tenants.Start(b.ctx, builders...)
	b.must(err)
	return pods
}

func ask[T any](b *bench, pod *corev1.Pod, format string, args ...any) T {
	value, err := tenancy.Ask[T](b.ctx, b.tenants, pod, fmt.Sprintf(format, args...))
	b.must(err)
	return value
}

func (b *bench) hog(pod *corev1.Pod, kind string, threads, size int) {
	b.must(b.tenants.Hog(b.ctx, pod, kind, threads, size))
}

// batchPod has no limits, so that only Headroom throttles it.
func batchPod(name string) *lab.Pod {
	return lab.NewPod(name).Batch("100", "100", "16Mi").With(func(_ *corev1.Pod, c *corev1.Container) {
		for name := range c.Resources.Limits {
			delete(c.Resources.Limits, name)
		}
	})
}

func (b *bench) startService(requested float64) tenancy.Service {
	service, err := b.tenants.StartService(b.ctx, requested)
	b.must(err)
	return service
}

// driveInBackground keeps up the base load until stop is called.
func (b *bench) driveInBackground(service tenancy.Service) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for seed := 0; ctx.Err() == nil; seed++ {
			if _, err := b.tenants.Drive(b.ctx, service, tenancy.Load{Rate: tenancy.BaseRate, Seconds: 3, Seed: seed}); err != nil {
				time.Sleep(time.Second)
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (b *bench) nodeCPU() tenancy.NodeCPU {
	now, err := tenancy.ReadNodeCPU()
	b.must(err)
	return now
}

func (b *bench) counter(cgroup lab.Cgroup, file, key string) int64 {
	n, err := cgroup.Counter(file, key)
	b.must(err)
	return n
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
