package operator

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
)

const (
	// messageRefreshInterval spares every node a write each time that an error's wording changes.
	messageRefreshInterval = 5 * time.Minute
	writeTimeout           = 10 * time.Second
	// managerTimeoutFactor is in settle times. It is longer than a change of the manager's leader.
	managerTimeoutFactor = 3
)

// claimState is what the operator remembers of a node between writes.
type claimState struct {
	// neededAt is when all of the claim was last needed.
	neededAt time.Time
	// answeredAt is when the manager was last up to date, or changed what it deducts.
	answeredAt time.Time
	deducted   extension.Amount
}

// next returns the claim to publish. It rises at once, and falls only when it has been too high for a while,
// so that neither the gap between two tasks nor a ResourceManager that is recovering causes a write.
func (m *claimState) next(n *node, needed extension.Amount, now time.Time, settle time.Duration) extension.Amount {
	if m.answeredAt.IsZero() || !n.awaitsManager() || n.deducted != m.deducted {
		m.answeredAt, m.deducted = now, n.deducted
	}
	if m.neededAt.IsZero() || covers(needed, n.claimed()) {
		m.neededAt = now
	}
	if now.Sub(m.neededAt) < settle {
		return needed.Max(n.claimed())
	}
	return needed
}

func (o *operator) publishNodes(ctx context.Context) {
	for {
		name, closed := o.queue.Get()
		if closed {
			return
		}
		// A conflict means that a newer version is on its way, which queues the node again.
		if err := o.publish(ctx, name); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			o.log.Warn("cannot write what YARN holds; trying again", "node", name, "error", err)
			o.queue.AddRateLimited(name)
		} else {
			o.queue.Forget(name)
		}
		o.queue.Done(name)
	}
}

func (o *operator) publish(ctx context.Context, name string) error {
	n, plan := o.planFor(name)
	now := time.Now()
	var claim *extension.Amount
	o.mu.Lock()
	m := o.claimStates[name]
	delete(o.claimStates, name)
	if plan.reason != "" {
		claim = new(m.next(n, plan.claim, now, o.options.SettleTime))
		o.claimStates[name] = m
	}
	o.mu.Unlock()
	if n == nil {
		return nil
	}

	var patch nodePatch
	claimChanged, conditionChanged := patch.setClaim(n, claim), patch.setCondition(n.condition, plan.status, now)
	if !claimChanged && !conditionChanged {
		return nil
	}
	patch.Metadata.ResourceVersion = n.ResourceVersion
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if _, err := o.nodeClient.Patch(ctx, name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	o.metrics.writes.Inc()
	if conditionChanged {
		o.log.Info("condition "+string(extension.NodeYARNInSync), "node", name, "reason", plan.reason, "message", plan.message)
	}
	return nil
}

// nodePatch is a strategic merge patch of a node's status, which may hold annotations too.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Status struct {
		Conditions []conditionPatch `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

type conditionPatch struct {
	corev1.NodeCondition
	Directive string `json:"$patch,omitempty"`
}

// setClaim keeps the other third parties' entries. A nil claim removes YARN's.
func (p *nodePatch) setClaim(n *node, claim *extension.Amount) (changed bool) {
	if n.unreadable || (claim == nil && n.claim == nil) || (claim != nil && n.claim != nil && *claim == *n.claim) {
		return false
	}
	entries := slices.Clone(n.otherParties.Allocations)
	if claim != nil {
		entries = append(entries, extension.ThirdPartyAllocation{
			Name: extension.ThirdPartyYARN, Priority: extension.PriorityBatch,
			Resources: corev1.ResourceList{
				extension.BatchCPU:    *resource.NewQuantity(claim.MilliCPU, resource.DecimalSI),
				extension.BatchMemory: *resource.NewQuantity(claim.Memory, resource.BinarySI),
			},
		})
	}
	var value *string
	if len(entries) > 0 {
		text, _ := json.Marshal(extension.ThirdPartyAllocations{Allocations: entries}) // plain structs, which cannot fail
		value = new(string(text))
	}
	p.Metadata.Annotations = map[string]*string{extension.AnnotationThirdPartyAllocations: value}
	return true
}

// setCondition removes the condition for the zero status.
func (p *nodePatch) setCondition(old *corev1.NodeCondition, wanted status, now time.Time) (changed bool) {
	c := conditionPatch{NodeCondition: corev1.NodeCondition{
		Type: extension.NodeYARNInSync, Status: corev1.ConditionFalse, Reason: string(wanted.reason), Message: wanted.message,
		LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
	}}
	if wanted.reason == inSync {
		c.Status = corev1.ConditionTrue
	}
	switch {
	case wanted.reason == starting || (old == nil && wanted.reason == ""):
		return false
	case wanted.reason == "":
		c.Directive = "delete"
	case old != nil && old.Reason == c.Reason && (old.Message == c.Message || now.Sub(old.LastHeartbeatTime.Time) < messageRefreshInterval):
		return false
	case old != nil && old.Status == c.Status:
		c.LastTransitionTime = old.LastTransitionTime
	}
	p.Status.Conditions = []conditionPatch{c}
	return true
}
