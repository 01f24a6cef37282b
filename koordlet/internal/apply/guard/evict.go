package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy/protect"
)

const (
	evictTimeout, urgentTimeout = 5 * time.Second, time.Second
	stopTimeout                 = 10 * time.Second
	// A victim that a disruption budget protects is passed over for a while; one that could not be asked for, briefly.
	refusedFor, failedFor = 30 * time.Second, time.Second
)

// outcome is how an eviction ended. It is a metric label.
type outcome string

const (
	evicted outcome = "evicted"
	stopped outcome = "stopped"
	refused outcome = "refused"
	failed  outcome = "failed"
	dryRun  outcome = "dry_run"
)

func (g *Guard) evict(ctx context.Context, order protect.Eviction) {
	log := g.log.With("policy", order.Policy, "reason", order.Reason, "urgent", order.Urgent)
	result, err := dryRun, error(nil)
	record := inspect.Record{Kind: inspect.KindEviction, Feature: string(order.Policy), Reason: order.Reason}
	if order.Pod != nil {
		record.Namespace, record.Pod = order.Pod.Namespace, order.Pod.Name
		log = log.With("namespace", order.Pod.Namespace, "pod", order.Pod.Name)
	} else {
		record.Task = order.Plugin + "/" + order.ID
		log = log.With("plugin", order.Plugin, "task", order.ID)
	}
	switch {
	case g.options.DryRun:
	case order.Pod != nil:
		result, err = g.evictPod(ctx, order)
	default:
		if result, err = evicted, g.evictTask(ctx, order); err != nil {
			result = failed
		}
	}
	g.metrics.evictions.WithLabelValues(string(order.Policy), string(result)).Inc()

	g.mu.Lock()
	switch g.pending[order.Urgent]--; result {
	case refused:
		g.refused[order.VictimID] = time.Now().Add(refusedFor)
	case failed:
		g.refused[order.VictimID] = time.Now().Add(failedFor)
	case stopped:
		// Its memory is free already, and the kubelet will start it again, so it stays a candidate.
	default:
		g.evicted[order.VictimID] = time.Now()
	}
	g.mu.Unlock()
	if result != failed {
		g.options.Collector.Wake() // to fence this victim, or to choose another
	}

	reason, message := "evictPodSuccess", fmt.Sprintf("%s by %s: %s", result, order.Policy, order.Reason)
	if err != nil {
		record.Error = err.Error()
		log, reason, message = log.With("error", err), "evictPodFail", fmt.Sprintf("not evicted by %s (%v): %s", order.Policy, err, order.Reason)
	}
	record.Outcome = string(result)
	g.options.Audit(record)
	log.Warn("eviction", "outcome", result)
	if order.Pod != nil && result != dryRun {
		g.event(order.Pod, reason, message)
	}
}

// evictPod goes round the API server only when memory is critical, and round a disruption budget only if told to.
func (g *Guard) evictPod(ctx context.Context, order protect.Eviction) (outcome, error) {
	g.mu.Lock()
	client := g.client
	g.mu.Unlock()
	timeout, grace := evictTimeout, (*int64)(nil)
	if order.Urgent {
		timeout, grace = urgentTimeout, new(int64(protect.UrgentGraceSeconds))
	}
	err := errors.New("no API credentials")
	if client != nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = client.Evict(ctx, order.Pod.Pod, grace)
	}
	if err == nil || apierrors.IsNotFound(err) {
		return evicted, nil
	}
	result := refused
	if away(err) {
		result = failed
	}
	if !order.Urgent || (result == refused && !*g.options.Inventory().SLO.ResourceUsedThresholdWithBE.StopContainersWhenRefused) {
		return result, err
	}
	if stopErr := g.stopContainers(ctx, order.Pod); stopErr != nil {
		return result, fmt.Errorf("%w; and stopping its containers: %w", err, stopErr)
	}
	return stopped, nil
}

// away tells a server that could not decide from one that said no, by a disruption budget or a webhook.
func away(err error) bool {
	var answer apierrors.APIStatus
	return !errors.As(err, &answer) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsUnauthorized(err) || (apierrors.IsTooManyRequests(err) && !apierrors.HasStatusCause(err, "DisruptionBudget"))
}

// stopContainers asks the runtime which they are: with the API server away, the pod's status is out of date.
func (g *Guard) stopContainers(ctx context.Context, pod *inventory.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	conn, err := g.dialRuntime()
	if err != nil {
		return err
	}
	defer conn.Close()
	runtime := cri.NewRuntimeServiceClient(conn)
	running, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{
		State:         &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING},
		LabelSelector: map[string]string{"io.kubernetes.pod.uid": string(pod.Facts.UID)},
	}})
	if err == nil && len(running.GetContainers()) == 0 {
		return errors.New("none is running")
	}
	for _, container := range running.GetContainers() {
		_, stopErr := runtime.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: container.GetId()})
		err = errors.Join(err, stopErr)
	}
	return err
}

// dialRuntime connects at the first call. A list of every container's statistics can pass gRPC's default limit.
func (g *Guard) dialRuntime() (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+strings.TrimPrefix(g.options.RuntimeSocket, "unix://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
}
