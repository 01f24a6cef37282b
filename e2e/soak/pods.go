package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	"headroom.dev/headroom/e2e/lab"
)

const (
	namespace   = corev1.NamespaceDefault
	churnPeriod = 4 * time.Second
	population  = 8

	labelKind    = "soak/kind"
	labelChurned = "soak/churned"

	// Every pod has one container, with these limits.
	limitMilliCPU = 400
	limitBytes    = 64 << 20
)

type kind string

const (
	service    kind = "service"
	exclusive  kind = "exclusive"
	gpuService kind = "gpu-service"
	malformed  kind = "malformed"
	batch      kind = "batch"
	gpuBatch   kind = "gpu-batch"
)

// kinds has more claims to CPUs and GPUs than a small node can meet.
func kinds() []kind {
	return []kind{service, exclusive, exclusive, gpuService, gpuService, malformed, batch, batch, gpuBatch}
}

func kindOf(pod *corev1.Pod) kind { return kind(pod.Labels[labelKind]) }

func (k kind) isBatch() bool { return k == batch || k == gpuBatch }

func (k kind) pod(name string) *lab.Pod {
	pod := lab.NewPod(name).Label(labelKind, string(k))
	pod.Spec.SchedulerName = string(lab.KoordScheduler)
	limit, memory := fmt.Sprint(limitMilliCPU), fmt.Sprint(limitBytes)
	switch {
	case k.isBatch():
		pod.Batch("125", limit, memory)
	case k == exclusive:
		pod.Class(extension.QoSLSE, extension.PriorityProd).CPU("1", "1").Memory(memory, memory)
	default:
		// With no CPU requested here, two exclusive pods fit two CPUs by count, and only the allocator keeps them apart.
		pod.Class(extension.QoSLS, extension.PriorityProd).CPU("0", limit+"m").Memory("16Mi", memory)
	}
	switch k {
	case gpuService:
		pod.Resource(extension.GPU, "60", "60")
	case gpuBatch:
		pod.Resource(extension.GPU, "40", "40")
	case malformed:
		for _, key := range []string{
			podqos.AnnotationCPUBurst, podqos.AnnotationCPU, podqos.AnnotationMemory, podqos.AnnotationDisk, podqos.AnnotationNetwork,
			extension.AnnotationEvictionPolicy, extension.AnnotationEvictionPriority, extension.AnnotationExtendedResourceSpec,
		} {
			pod.Annotation(key, `{"policy": [`)
		}
	}
	return pod
}

// churn replaces pods. It is for one goroutine at a time.
type churn struct {
	lab    *lab.Lab
	random *rand.Rand
	made   int
	live   []string
}

// populate starts the pods that stay for the whole run, and one churned pod of each kind.
func (c *churn) populate(ctx context.Context) error {
	pods := []*lab.Pod{service.pod("steady-service"), batch.pod("steady-batch"), gpuService.pod("steady-gpu")}
	for _, k := range slices.Compact(kinds()) {
		pods = append(pods, c.next(k))
	}
	for _, pod := range pods {
		if _, err := c.lab.CreatePod(ctx, namespace, pod); err != nil {
			return err
		}
	}
	for _, pod := range pods {
		pod.Namespace = namespace
		if _, err := c.lab.AwaitPod(ctx, &pod.Pod, lab.Ready); err != nil {
			return err
		}
	}
	return nil
}

func (c *churn) next(k kind) *lab.Pod {
	c.made++
	name := fmt.Sprintf("%s-%d", k, c.made)
	c.live = append(c.live, name)
	return k.pod(name).Label(labelChurned, "true")
}

// step makes a pod, and deletes one if there are enough. A call that fails may have taken effect, which clear allows for.
func (c *churn) step(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	k, victim := kinds()[c.random.IntN(len(kinds()))], c.random.IntN(population)
	if len(c.live) >= population {
		if err := c.lab.Client.CoreV1().Pods(namespace).Delete(ctx, c.live[victim], metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return
		}
		c.live = slices.Delete(c.live, victim, victim+1)
	}
	_, _ = c.lab.CreatePod(ctx, namespace, c.next(k))
}

// clear deletes the churned pods, and returns when they are gone.
func (c *churn) clear(ctx context.Context) error {
	c.live = nil
	pods, churned := c.lab.Client.CoreV1().Pods(namespace), metav1.ListOptions{LabelSelector: labelChurned}
	return await(ctx, "the churned pods to go", func() error {
		left, err := pods.List(ctx, churned)
		if err != nil || len(left.Items) == 0 {
			return err
		}
		return errors.Join(fmt.Errorf("%s is left", left.Items[0].Name), pods.DeleteCollection(ctx, metav1.DeleteOptions{}, churned))
	})
}
