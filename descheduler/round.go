package descheduler

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/plan"
)

// round plans, and makes a job for each move.
func (l *loop) round(ctx context.Context) {
	started := time.Now()
	var p *plan.Plan
	p, l.history = plan.Make(l.config, l.cluster.Snapshot(started), l.history)
	l.metrics.observeRound(p, time.Since(started))
	for _, skip := range p.Skipped {
		l.log.Debug("skipped", "policy", skip.Policy, "node", skip.Node, "pods", skip.Pods, "example", skip.Example, "why", skip.Why)
	}
	applyWithinBudget(p.Moves, func(move plan.Move) { l.submit(ctx, &move) })
}

func (l *loop) submit(ctx context.Context, move *plan.Move) {
	log := l.log.With("pod", move.Namespace+"/"+move.Pod, "from", move.From, "to", move.To, "policy", move.Policy, "reason", move.Reason)
	if move.DryRun {
		log.Info("would move")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	job, err := l.api.jobs.Create(ctx, jobFor(move), metav1.CreateOptions{})
	if err != nil {
		l.failed("creating a job", move.Namespace+"/"+move.Pod, err)
		return
	}
	l.wroteJob = job.ResourceVersion
	l.metrics.planned.WithLabelValues(move.Policy).Inc()
	log.Info("planned", "job", job.Name)
}

func jobFor(move *plan.Move) *scheduling.PodMigrationJob {
	return &scheduling.PodMigrationJob{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: strings.TrimRight(fmt.Sprintf("%.57s", move.Pod), ".-") + "-",
			Annotations:  map[string]string{extension.AnnotationEvictTrigger: move.Policy, extension.AnnotationEvictReason: move.Reason},
		},
		Spec: scheduling.PodMigrationJobSpec{
			PodRef: corev1.ObjectReference{Namespace: move.Namespace, Name: move.Pod, UID: move.UID},
			Mode:   move.Mode, TargetNode: move.To, TTL: &metav1.Duration{Duration: move.TTL},
		},
	}
}
