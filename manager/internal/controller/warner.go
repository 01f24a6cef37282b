package controller

import (
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Warner reports a fault when it appears or changes, rather than at every reconcile.
type Warner struct {
	env    *Env
	reason string
	last   sync.Map
}

// Warner returns a Warner whose events have this reason.
func (e *Env) Warner(reason string) *Warner { return &Warner{env: e, reason: reason} }

// Set records the fault of the named object; "" clears it, and then object may be nil.
func (w *Warner) Set(name string, object runtime.Object, fault string) {
	if fault == "" {
		w.last.Delete(name)
		return
	}
	if last, _ := w.last.Swap(name, fault); last != fault {
		w.env.Log.Warn(w.reason, "object", name, "fault", fault)
		// The API server refuses a note over 1 KiB.
		note := strings.ToValidUTF8(fault[:min(len(fault), 1024)], "")
		w.env.Events.Eventf(object, nil, corev1.EventTypeWarning, w.reason, "Reconcile", "%s", note)
	}
}
