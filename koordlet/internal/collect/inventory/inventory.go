package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/kube"
)

const (
	// settleTime lets a burst of changes make one snapshot.
	settleTime = 50 * time.Millisecond
	// sloPatience is how long a server that answers for pods may stay silent on NodeSLO,
	// as it does without the CRD, before the defaults count as the settings.
	sloPatience = 30 * time.Second
)

// Options say where to read.
type Options struct {
	Mount                          cgroup.Mount
	SysRoot, ProcRoot, KubeletRoot string
	// Checkpoint is the file that the objects are saved in.
	Checkpoint string
	// Interval is the longest time between two snapshots.
	Interval time.Duration
}

// Inventory makes snapshots. Its methods may be called from any goroutine.
type Inventory struct {
	log     *slog.Logger
	options Options
	current atomic.Pointer[Snapshot]
	api     atomic.Pointer[api]
	changed chan struct{}

	mu        sync.Mutex
	machine   machineReader
	known     objects
	complete  bool
	podsSince time.Time
}

// api is the watches on the node's objects.
type api struct {
	client *kube.Client
	node   *kube.Mirror[*corev1.Node]
	pods   *kube.Mirror[*corev1.Pod]
	slo    *kube.Mirror[*slo.NodeSLO]
	metric *kube.Mirror[*slo.NodeMetric]
}

// New makes the first snapshot, from the checkpoint if there is one.
func New(log *slog.Logger, options Options) (*Inventory, error) {
	inv := &Inventory{
		log: log, options: options, changed: make(chan struct{}, 1),
		machine: machineReader{sysRoot: options.SysRoot, procRoot: options.ProcRoot, kubeletRoot: options.KubeletRoot},
	}
	if machine, err := inv.machine.read(time.Now()); machine.Topology == nil {
		return nil, fmt.Errorf("%w; point --sys-root-dir at the host's /sys", err)
	}
	if saved, err := loadCheckpoint(options.Checkpoint); err != nil {
		log.Warn("ignoring the pod checkpoint; waiting for the API server instead", "error", err)
	} else if saved != nil {
		inv.known, inv.complete = *saved, saved.coverAll(options.Mount)
	}
	inv.api.Store(&api{})
	inv.Refresh()
	return inv, nil
}

// Current returns the latest snapshot.
func (inv *Inventory) Current() *Snapshot { return inv.current.Load() }

// Run makes a snapshot after each change and at each interval, until ctx ends.
func (inv *Inventory) Run(ctx context.Context) {
	var saver sync.WaitGroup
	defer saver.Wait()
	saver.Go(func() { inv.keepCheckpoint(ctx) })
	// A change must not put the next one off: values are read back only with a snapshot.
	interval := time.Tick(inv.options.Interval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-inv.changed:
			time.Sleep(settleTime)
		case <-interval:
		}
		inv.Refresh()
	}
}

// Watch starts following the API server, until ctx ends.
func (inv *Inventory) Watch(ctx context.Context, client *kube.Client) error {
	changed := func() {
		select {
		case inv.changed <- struct{}{}:
		default:
		}
	}
	own := fields.OneTermEqualSelector("metadata.name", client.Node)
	core := corev1.SchemeGroupVersion
	a := &api{client: client}
	var errs [4]error
	a.node, errs[0] = kube.Watch[corev1.Node, corev1.NodeList](ctx, client, core.WithResource("nodes"), own, trimNode, changed)
	a.pods, errs[1] = kube.Watch[corev1.Pod, corev1.PodList](ctx, client, core.WithResource("pods"),
		fields.OneTermEqualSelector("spec.nodeName", client.Node), trimPod, changed)
	a.slo, errs[2] = kube.Watch[slo.NodeSLO, slo.NodeSLOList](ctx, client, slo.GroupVersion.WithResource("nodeslos"), own,
		func(*slo.NodeSLO) {}, changed)
	a.metric, errs[3] = kube.Watch[slo.NodeMetric, slo.NodeMetricList](ctx, client, slo.GroupVersion.WithResource("nodemetrics"), own,
		func(metric *slo.NodeMetric) { metric.Status = slo.NodeMetricStatus{} }, changed)
	inv.api.Store(a)
	changed()
	return errors.Join(errs[:]...)
}

// Refresh makes a snapshot now.
func (inv *Inventory) Refresh() *Snapshot { return inv.refresh(nil) }

// Fetch makes a snapshot with a pod that the current one lacks. The kubelet's watch can be
// ahead of ours, so it asks the API server if it must.
func (inv *Inventory) Fetch(ctx context.Context, namespace, name string, uid types.UID) (*Snapshot, error) {
	if snapshot := inv.Refresh(); snapshot.Pod(uid) != nil {
		return snapshot, nil
	}
	client := inv.api.Load().client
	if client == nil {
		return nil, errors.New("no API credentials yet")
	}
	pods, err := kube.Resource[corev1.Pod, corev1.PodList](client, corev1.SchemeGroupVersion.WithResource("pods"), namespace)
	if err != nil {
		return nil, err
	}
	pod, err := pods.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	trimPod(pod)
	if kubeletUID(pod) == uid {
		if snapshot := inv.refresh(pod); snapshot.Pod(uid) != nil {
			return snapshot, nil
		}
	}
	return nil, errors.New("the pod has finished or been replaced")
}

func (inv *Inventory) refresh(fetched *corev1.Pod) *Snapshot {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	now := time.Now()
	mount := inv.options.Mount
	layout := mount.FindLayout()
	cgroups := mount.Pods(layout)
	inv.learn(now, cgroups, fetched)

	machine, err := inv.machine.read(now)
	previous := inv.Current()
	snapshot := build(mount, layout, cgroups, machine, inv.known, previous)
	snapshot.Complete = inv.complete
	if err != nil {
		snapshot.Problems = append(snapshot.Problems, err)
	}
	inv.current.Store(snapshot)
	if previous != nil {
		close(previous.superseded)
	}
	return snapshot
}

// learn updates the known objects from each watch that has had an answer.
func (inv *Inventory) learn(now time.Time, cgroups map[types.UID]cgroup.Path, fetched *corev1.Pod) {
	a := inv.api.Load()
	nodeKnown, sloKnown := takeOne(a.node, &inv.known.Node), takeOne(a.slo, &inv.known.SLO)
	takeOne(a.metric, &inv.known.Metric)

	pods, podsKnown := a.pods.Objects()
	listed := map[types.UID]bool{}
	for _, pod := range pods {
		listed[kubeletUID(pod)] = true
	}
	if fetched != nil && !listed[kubeletUID(fetched)] {
		pods, listed[kubeletUID(fetched)] = append(pods, fetched), true
	}
	for _, pod := range inv.known.Pods {
		if uid := kubeletUID(pod); !listed[uid] && (!podsKnown || cgroups[uid] != "") {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	inv.known.Pods = pods

	if podsKnown && nodeKnown {
		inv.podsSince = cmp.Or(inv.podsSince, now)
		inv.complete = inv.complete || sloKnown || now.Sub(inv.podsSince) > sloPatience
	}
}

func takeOne[T any, PT kube.Object[T]](mirror *kube.Mirror[PT], into *PT) (known bool) {
	found, known := mirror.Objects()
	if known {
		*into = nil
		if len(found) > 0 {
			*into = found[0]
		}
	}
	return known
}
