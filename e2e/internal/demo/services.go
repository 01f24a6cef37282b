package demo

import (
	"context"
	"fmt"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
)

const shopReplicas = 2

var requestedCPU = regexp.MustCompile(`(?m)^  (cpu|kubernetes.io/batch-cpu) +\d.*$`)

// fill adds a Deployment that brings the services' requests to 95% of the node.
func (d *demo) fill(ctx context.Context) error {
	d.say("\n6. More services arrive, until they request 95%% of the node's CPU. What the job has borrowed is not in their way.\n")
	node, err := d.Node(ctx)
	if err != nil {
		return err
	}
	room := node.Status.Allocatable.Cpu().MilliValue() * 95 / 100
	room -= extension.PodRequest(d.service.Server, extension.Native).MilliCPU + extension.PodRequest(d.service.Client, extension.Native).MilliCPU
	shop := lab.NewPod("shop").CPU(fmt.Sprint(room/shopReplicas, "m"), "").Deployment(shopReplicas)
	deployments := d.Client.AppsV1().Deployments(d.namespace)
	if _, err := deployments.Create(ctx, shop, metav1.CreateOptions{}); err != nil {
		return err
	}
	d.undo = append(d.undo, func() error { return deployments.Delete(ctx, shop.Name, metav1.DeleteOptions{}) })
	if err := d.kubectl(ctx, "wait", "deployment/shop", fmt.Sprint("--for=jsonpath={.status.readyReplicas}=", shopReplicas), "--timeout=3m"); err != nil {
		return err
	}
	described, err := d.Exec(ctx, "kubectl", "describe", "node", lab.NodeName)
	d.say("  %-26s %-14s %s", "On the node", "requests", "limits")
	for _, line := range requestedCPU.FindAllString(described, -1) {
		d.say("%s", line)
	}
	d.say("")
	return err
}

func (d *demo) rollOut(ctx context.Context) error {
	if err := d.kubectl(ctx, "rollout", "restart", "deployment/shop"); err != nil {
		return err
	}
	if _, err := d.Exec(ctx, "kubectl", "rollout", "status", "deployment/shop", "--timeout=3m", "--namespace", d.namespace); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "rollout", "status", "deployment/shop"); err != nil {
		return err
	}
	job, err := d.AwaitPod(ctx, d.job, lab.Ready)
	if err != nil {
		return err
	}
	return lab.CountedAsOrdinary(job)
}
