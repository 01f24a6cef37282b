// Package tenancy runs the tenant program in a lab's pods, as a service under load or as batch work.
package tenancy

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/openloop"
	"headroom.dev/headroom/internal/testenv"
)

// Tenants starts tenants in one namespace, and talks to them.
type Tenants struct {
	lab              *lab.Lab
	namespace, image string
}

// New builds the tenant's image and loads it into the lab.
func New(ctx context.Context, l *lab.Lab, namespace string) (*Tenants, error) {
	image, err := l.GoImage(ctx, "./e2e/internal/tenant")
	return &Tenants{lab: l, namespace: namespace, image: image}, err
}

// Create makes a pod run a tenant, and creates it. A pod with a command of its own must end that with /bin/tenant.
func (t *Tenants) Create(ctx context.Context, pod *lab.Pod) (*corev1.Pod, error) {
	return t.lab.CreatePod(ctx, t.namespace, pod.Image(t.image).With(func(_ *corev1.Pod, c *corev1.Container) {
		if len(c.Command) == 0 {
			c.Command = []string{"/bin/tenant"}
		}
	}))
}

// Await returns a created pod once its tenant answers.
func (t *Tenants) Await(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	pod, err := t.lab.AwaitPod(ctx, pod, lab.Ready)
	if err != nil {
		return nil, err
	}
	return pod, testenv.Await(ctx, pod.Name, func() error {
		_, err := Ask[int64](ctx, t, pod, "/done")
		return err
	})
}

// Start runs a tenant in each pod, and returns once all answer.
func (t *Tenants) Start(ctx context.Context, builders ...*lab.Pod) (pods []*corev1.Pod, err error) {
	pods = make([]*corev1.Pod, len(builders))
	for i, builder := range builders {
		if pods[i], err = t.Create(ctx, builder); err != nil {
			return nil, err
		}
	}
	for i := range pods {
		if pods[i], err = t.Await(ctx, pods[i]); err != nil {
			return nil, err
		}
	}
	return pods, nil
}

// Address is where a pod's tenant listens.
func Address(pod *corev1.Pod) string { return net.JoinHostPort(pod.Status.PodIP, "8080") }

// Ask calls one of a tenant's paths.
func Ask[T any](ctx context.Context, t *Tenants, pod *corev1.Pod, path string) (value T, err error) {
	body, err := t.lab.Get(ctx, "http://"+Address(pod)+path)
	if err == nil {
		err = json.Unmarshal([]byte(body), &value)
	}
	return value, err
}

// Hog starts background work in place of the last. No kind stops it.
func (t *Tenants) Hog(ctx context.Context, pod *corev1.Pod, kind string, threads, mebibytes int) error {
	_, err := Ask[bool](ctx, t, pod, fmt.Sprintf("/hog?kind=%s&threads=%d&size=%d", kind, threads, mebibytes))
	return err
}

// Service is a service and the pod that loads it. Both are services, so that batch delays neither.
type Service struct{ Server, Client *corev1.Pod }

// StartService requests a share of the machine for the two together, and warms them up.
func (t *Tenants) StartService(ctx context.Context, requested float64) (Service, error) {
	request := func(share float64) string { return strconv.Itoa(int(share*requested*1000)*runtime.NumCPU()) + "m" }
	pods, err := t.Start(ctx, lab.NewPod("service").CPU(request(0.7), ""), lab.NewPod("client").CPU(request(0.3), ""))
	if err != nil {
		return Service{}, err
	}
	service := Service{pods[0], pods[1]}
	_, err = t.Drive(ctx, service, Load{Rate: BaseRate, Seconds: 1})
	return service, err
}

// Rates are requests a second for each CPU, each of about a millisecond.
const BaseRate, StepRate = 200, 500

// Load is Poisson arrivals at Rate for each CPU.
type Load struct{ Rate, Seconds, Seed int }

// Drive returns the latency of every request, counted from when it was due.
func (t *Tenants) Drive(ctx context.Context, s Service, l Load) ([]time.Duration, error) {
	requests, err := Ask[[]openloop.Request](ctx, t, s.Client, fmt.Sprintf("/drive?target=%s&rate=%d&seconds=%d&seed=%d",
		Address(s.Server), l.Rate*runtime.NumCPU(), l.Seconds, l.Seed))
	return openloop.Latencies(requests), err
}

// NodeCPU is the machine's CPU time since it started.
type NodeCPU struct{ busy, all float64 }

// ReadNodeCPU reads it.
func ReadNodeCPU() (NodeCPU, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return NodeCPU{}, err
	}
	stat, err := fs.Stat()
	t := stat.CPUTotal
	busy := t.User + t.Nice + t.System + t.IRQ + t.SoftIRQ
	return NodeCPU{busy, busy + t.Idle + t.Iowait}, err
}

// Since is the share of the machine that was in use after an earlier reading.
func (now NodeCPU) Since(before NodeCPU) float64 {
	return (now.busy - before.busy) / (now.all - before.all)
}

// Percentile takes p from 0 to 1.
func Percentile[T ~int64 | ~float64](values []T, p float64) T {
	return slices.Sorted(slices.Values(values))[min(int(float64(len(values))*p), len(values)-1)]
}
