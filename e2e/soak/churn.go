package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/e2e/internal/lab"
)

const (
	churnPeriod  = 4 * time.Second
	population   = 8
	labelChurned = "soak/churned"

	reservations = "reservations"
	migrations   = "podmigrationjobs"
)

// churn replaces pods. It is for one goroutine at a time.
type churn struct {
	lab      *lab.Lab
	findings *findings
	random   *rand.Rand
	made     int
	live     []*lab.Pod
}

// populate starts the pods that stay for the whole run, and one churned pod of each kind.
func (c *churn) populate(ctx context.Context) error {
	nodeManager := service.pod("steady-service").
		Label(extension.LabelYARNComponent, extension.YARNNodeManager).Annotation(extension.AnnotationYARNNodeID, yarnNode)
	pods := []*lab.Pod{nodeManager, batch.pod("steady-batch"), plain.pod("steady-plain"), gpuService.pod("steady-gpu")}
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
	pod := k.pod(fmt.Sprintf("%s-%d", k, c.made)).Label(labelChurned, "true")
	c.live = append(c.live, pod)
	return pod
}

// step makes a pod, and removes one if there are enough. A call that fails may have taken effect, which clear allows for.
func (c *churn) step(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	k, victim, reserve := kinds()[c.random.IntN(len(kinds()))], c.random.IntN(population), c.random.IntN(4) == 0
	if len(c.live) >= population {
		if err := c.remove(ctx, &c.live[victim].Pod); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
			return
		}
		c.live = slices.Delete(c.live, victim, victim+1)
	}
	pod := c.next(k)
	if reserve && (k == exclusive || k == gpuService) {
		_ = c.reserveFor(ctx, &pod.Pod)
	}
	_, _ = c.lab.CreatePod(ctx, namespace, pod)
}

// remove leaves a plain batch pod to the descheduler.
func (c *churn) remove(ctx context.Context, pod *corev1.Pod) error {
	if kindOf(pod) != batch {
		return c.lab.Client.CoreV1().Pods(namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
	}
	return c.create(ctx, migrations, "PodMigrationJob", &scheduling.PodMigrationJob{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec:       scheduling.PodMigrationJobSpec{Mode: scheduling.EvictDirectly, PodRef: corev1.ObjectReference{Namespace: namespace, Name: pod.Name}},
	})
}

// reserveFor reserves room that any pod of the same kind may take.
func (c *churn) reserveFor(ctx context.Context, pod *corev1.Pod) error {
	template, err := json.Marshal(corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec})
	if err != nil {
		return err
	}
	return c.create(ctx, reservations, "Reservation", &scheduling.Reservation{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec: scheduling.ReservationSpec{
			Template: &runtime.RawExtension{Raw: template},
			Owners:   []scheduling.ReservationOwner{{LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}}},
		},
	})
}

func (c *churn) objects(resource string) dynamic.ResourceInterface {
	return c.lab.Dynamic.Resource(scheduling.GroupVersion.WithResource(resource))
}

func (c *churn) create(ctx context.Context, resource, kind string, typed runtime.Object) error {
	typed.GetObjectKind().SetGroupVersionKind(scheduling.GroupVersion.WithKind(kind))
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err == nil {
		_, err = c.objects(resource).Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{})
	}
	return err
}

// clear deletes all that was churned, and returns when the pods are gone.
func (c *churn) clear(ctx context.Context) error {
	c.live = nil
	for resource, t := range map[string]tally{reservations: reserved, migrations: migrated} {
		all, err := c.objects(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, object := range all.Items {
			if phase, _, _ := unstructured.NestedString(object.Object, "status", "phase"); phase == "Succeeded" {
				c.findings.count(t, 1)
			}
		}
		if err := c.objects(resource).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	pods, churned := c.lab.Client.CoreV1().Pods(namespace), metav1.ListOptions{LabelSelector: labelChurned}
	return await(ctx, "the churned pods to go", func() error {
		left, err := pods.List(ctx, churned)
		if err != nil || len(left.Items) == 0 {
			return err
		}
		return errors.Join(fmt.Errorf("%s is left", left.Items[0].Name), pods.DeleteCollection(ctx, metav1.DeleteOptions{}, churned))
	})
}
