package apply

import (
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
)

// events emits one event for a warning, and another only after the warning has gone and come back.
type events struct {
	log      *slog.Logger
	recorder record.EventRecorder
	reported map[warningKey]bool
}

type warningKey struct {
	pod     types.UID
	message string
}

// RecordTo sends events to the API server from now on, including those for current warnings.
func (l *Loop) RecordTo(recorder record.EventRecorder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events.recorder, l.events.reported = recorder, nil
}

func (e *events) report(snapshot *inventory.Snapshot, decisions []policy.Decision) {
	var warnings []policy.Warning
	for _, problem := range snapshot.Problems {
		warnings = append(warnings, policy.Warning{Reason: "InvalidNodeSettings", Message: problem.Error()})
	}
	for _, decision := range decisions {
		warnings = append(warnings, decision.Warnings...)
	}
	reported := make(map[warningKey]bool, len(warnings))
	for _, warning := range warnings {
		key := warningKey{message: warning.Message}
		if warning.Pod != nil {
			key.pod = warning.Pod.UID
		}
		if !reported[key] && !e.reported[key] {
			e.emit(snapshot.Node, warning)
		}
		reported[key] = true
	}
	e.reported = reported
}

func (e *events) emit(node *corev1.Node, warning policy.Warning) {
	var about *corev1.ObjectReference
	log := e.log
	if pod := warning.Pod; pod != nil {
		about = kube.PodReference(pod)
		log = log.With("namespace", pod.Namespace, "pod", pod.Name)
	} else if node != nil {
		// kubectl describe finds a node's events by its name in place of a UID.
		about = &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: types.UID(node.Name)}
	}
	log.Warn(warning.Reason, "problem", warning.Message)
	if e.recorder != nil && about != nil {
		e.recorder.Event(about, corev1.EventTypeWarning, warning.Reason, warning.Message)
	}
}
