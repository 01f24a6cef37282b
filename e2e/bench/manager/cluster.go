package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	topology "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/packaging/manifest"
)

// cluster plays the kubelets and koordlets.
type cluster struct {
	options
	api client.Client
	// replay is nil if pods and reports go through the API server.
	replay *replay
}

func newCluster(ctx context.Context, o options, config *rest.Config) (*cluster, error) {
	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), slo.AddToScheme(kinds), topology.AddToScheme(kinds),
		controlplane.Apply(ctx, config, manifest.Render(manifest.Options{NoWorkloads: true}))); err != nil {
		return nil, err
	}
	api, err := client.New(config, client.Options{Scheme: kinds})
	if err != nil {
		return nil, err
	}
	c := &cluster{options: o, api: api}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	create := func(object client.Object) { group.Go(func() error { return api.Create(ctx, object) }) }
	create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: manifest.Namespace, Name: sloconfig.ConfigMapName},
		Data: map[string]string{sloconfig.KeyColocation: `{"enable": true}`, sloconfig.KeyThreshold: `{"clusterStrategy": {"enable": true}}`}})
	for node := range o.nodes {
		create(newNode(node))
		create(newTopology(node))
		for slot := 0; node%replicas == 0 && slot < o.podsPerNode; slot++ {
			create(newDeployment(node, slot))
		}
		if !o.direct {
			continue
		}
		group.Go(func() error {
			return errors.Join(api.Create(ctx, newReport(node, o.podsPerNode, 0)), c.report(ctx, node, 0))
		})
		for slot := range o.podsPerNode {
			create(newPod(node, slot))
		}
	}
	if err = group.Wait(); err == nil && !o.direct {
		c.replay, err = newReplay(o, config)
	}
	return c, err
}

// tick does what one node does in a minute. It reports; once in five minutes its kubelet writes
// its status, and one of its pods changes.
func (c *cluster) tick(ctx context.Context, node, round int) error {
	if err := c.report(ctx, node, round); err != nil || (round+node)%5 != 2 {
		return err
	}
	heartbeat := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
	if err := c.api.Status().Patch(ctx, newNode(node), client.RawPatch(types.StrategicMergePatchType, heartbeat)); err != nil {
		return err
	}
	pod := newPod(node, round%c.podsPerNode)
	if c.replay != nil {
		return c.replay.sendPod(ctx, pod)
	}
	return c.api.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Running"}}`)))
}

func (c *cluster) report(ctx context.Context, node, round int) error {
	report := newReport(node, c.podsPerNode, round)
	if c.replay != nil {
		return c.replay.sendReport(ctx, report)
	}
	patch, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return c.api.Status().Patch(ctx, report, client.RawPatch(types.MergePatchType, patch))
}

// play spreads the nodes' ticks evenly over each minute, and returns how many it made.
func (c *cluster) play(ctx context.Context) (ticks int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	pace, start := time.Minute/time.Duration(c.nodes), time.Now()
	for ; time.Duration(ticks)*pace < c.window && ctx.Err() == nil; ticks++ {
		time.Sleep(time.Until(start.Add(time.Duration(ticks) * pace)))
		node, round := ticks%c.nodes, 1+ticks/c.nodes
		group.Go(func() error { return c.tick(ctx, node, round) })
	}
	return ticks, group.Wait()
}
