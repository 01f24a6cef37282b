package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/lab"
	"headroom.dev/headroom/internal/testbed"
)

const (
	thresholdKey, qosKey, burstKey, appsKey, systemKey = "resource-threshold-config", "resource-qos-config", "cpu-burst-config", "host-application-config", "system-config"

	// The recommended settings, as docs/protection.md gives them.
	recommendedThreshold = `{"clusterStrategy": {"enable": true, "cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 95,
		"pressure": {"enable": true}, "interference": {"enable": true}}}`
	recommendedQoS = `{"clusterStrategy": {"lsClass": {"cpuQOS": {"enable": true}}, "beClass": {"cpuQOS": {"enable": true}}}}`

	// configTime is ample for a setting to pass through the manager to the kernel.
	configTime = 2 * time.Second
)

// bench is a lab whose methods end the stage at the first error.
type bench struct {
	*lab.Lab
	ctx context.Context
	settings
	image string

	figures []string
	missed  bool
}

type failure struct{ error }

func (b *bench) must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// stage runs one, and leaves the lab as it found it.
func (b *bench) stage(run func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			f, ours := r.(failure)
			if err = f.error; !ours {
				panic(r)
			}
		}
	}()
	run()
	b.configure(nil)
	pods := b.Client.CoreV1().Pods("default")
	b.must(pods.DeleteCollection(b.ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, metav1.ListOptions{}))
	return testbed.Await(b.ctx, "the pods to go", func() error {
		left, err := pods.List(b.ctx, metav1.ListOptions{})
		if err == nil && len(left.Items) > 0 {
			err = fmt.Errorf("%d are left", len(left.Items))
		}
		return err
	})
}

// report adds a figure to the last line.
func (b *bench) report(met bool, format string, args ...any) {
	b.figures, b.missed = append(b.figures, fmt.Sprintf(format, args...)), b.missed || !met
}

// configure sets these keys, and removes the others that stages use.
func (b *bench) configure(config map[string]string) {
	for _, key := range []string{thresholdKey, qosKey, burstKey, appsKey, systemKey} {
		_, err := b.SetConfig(b.ctx, key, config[key])
		b.must(err)
	}
}

func (b *bench) sleep(d time.Duration) {
	select {
	case <-b.ctx.Done():
		b.must(b.ctx.Err())
	case <-time.After(d):
	}
}

// start runs a tenant in each pod, and returns once all answer.
func (b *bench) start(builders ...*lab.Pod) (pods []*corev1.Pod) {
	for _, builder := range builders {
		pod, err := b.CreatePod(b.ctx, "default", builder.Image(b.image).Command("/bin/tenant"))
		b.must(err)
		pods = append(pods, pod)
	}
	for i := range pods {
		var err error
		pods[i], err = b.AwaitPod(b.ctx, pods[i], lab.Ready)
		b.must(err)
		b.must(testbed.Await(b.ctx, pods[i].Name, func() error {
			_, err := b.Get(b.ctx, "http://"+address(pods[i])+"/done")
			return err
		}))
	}
	return pods
}

func address(pod *corev1.Pod) string { return net.JoinHostPort(pod.Status.PodIP, "8080") }

func fetch[T any](b *bench, pod *corev1.Pod, path string) (value T, err error) {
	body, err := b.Get(b.ctx, "http://"+address(pod)+path)
	if err == nil {
		err = json.Unmarshal([]byte(body), &value)
	}
	return value, err
}

func ask[T any](b *bench, pod *corev1.Pod, format string, args ...any) T {
	value, err := fetch[T](b, pod, fmt.Sprintf(format, args...))
	b.must(err)
	return value
}

func (b *bench) hog(pod *corev1.Pod, kind string, threads, size int) {
	ask[bool](b, pod, "/hog?kind=%s&threads=%d&size=%d", kind, threads, size)
}

// batchPod has no limits, so that only Headroom holds it back.
func batchPod(name string) *lab.Pod {
	return lab.NewPod(name).Batch("100", "100", "16Mi").With(func(_ *corev1.Pod, c *corev1.Container) {
		for name := range c.Resources.Limits {
			delete(c.Resources.Limits, name)
		}
	})
}

// servicePair is a service and the pod that loads it. Both are services, so that batch delays neither.
type servicePair struct{ server, client *corev1.Pod }

// startService requests a share of the machine for the two together.
func (b *bench) startService(requested float64) servicePair {
	request := func(share float64) string { return strconv.Itoa(int(share*requested*1000)*runtime.NumCPU()) + "m" }
	pods := b.start(lab.NewPod("service").CPU(request(0.7), ""), lab.NewPod("client").CPU(request(0.3), ""))
	pair := servicePair{pods[0], pods[1]}
	b.drive(pair, load{rate: baseRate, seconds: 1})
	return pair
}

// Rates are requests a second for each CPU, each of about a millisecond.
const baseRate, stepRate = 200, 500

type load struct{ rate, stepRate, seconds, seed int }

func (l load) path(pair servicePair) string {
	cpus := runtime.NumCPU()
	return fmt.Sprintf("/drive?target=%s&rate=%d&stepRate=%d&seconds=%d&seed=%d", address(pair.server), l.rate*cpus, l.stepRate*cpus, l.seconds, l.seed)
}

func (b *bench) drive(pair servicePair, l load) []time.Duration {
	return ask[[]time.Duration](b, pair.client, "%s", l.path(pair))
}

// driveInBackground keeps up the base load until stop is called.
func (b *bench) driveInBackground(pair servicePair) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for seed := 0; ctx.Err() == nil; seed++ {
			if _, err := fetch[[]time.Duration](b, pair.client, load{rate: baseRate, seconds: 3, seed: seed}.path(pair)); err != nil {
				time.Sleep(time.Second)
			}
		}
	}()
	return func() { cancel(); <-done }
}

// nodeCPU returns a function that gives the share of the machine in use since this call.
func (b *bench) nodeCPU() func() float64 {
	read := func() (busy, all float64) {
		fs, err := procfs.NewDefaultFS()
		b.must(err)
		stat, err := fs.Stat()
		b.must(err)
		t := stat.CPUTotal
		busy = t.User + t.Nice + t.System + t.IRQ + t.SoftIRQ
		return busy, busy + t.Idle + t.Iowait
	}
	busyBefore, allBefore := read()
	return func() float64 {
		busy, all := read()
		return (busy - busyBefore) / (all - allBefore)
	}
}

// counter reads a key of a cgroup's file of counters, or with "" its first word. What is not a number reads as -1.
func (b *bench) counter(cgroup lab.Cgroup, file, key string) int64 {
	text, err := cgroup.Read(file)
	b.must(err)
	fields := strings.Fields(text)
	n, err := strconv.ParseInt(fields[slices.Index(fields, key)+1], 10, 64)
	if err != nil {
		return -1
	}
	return n
}

func percentile[T ~int64 | ~float64](values []T, p float64) T {
	return slices.Sorted(slices.Values(values))[min(int(float64(len(values))*p), len(values)-1)]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
