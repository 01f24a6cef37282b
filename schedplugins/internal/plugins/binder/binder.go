// Package binder binds a pod and writes its allocations (the annotations that name its CPUs, devices and Reservation)
// in one request, so that no pod is ever bound without them and no pending pod is left with them.
package binder

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// Name is the plugin's name.
const Name = "AllocationBinder"

const stateKey fwk.StateKey = Name

type annotations map[string]string

func (a annotations) Clone() fwk.StateData { return maps.Clone(a) }

// Annotate, called during Reserve, has an annotation written with the pod's binding. An empty value clears one that the
// pod came with.
//
// It also annotates the assumed pod in the scheduler's cache. So a NodeInfo is the whole record of what is allocated on
// a node: it is rebuilt from bound pods after a restart, and a pod that fails to bind is removed from it.
func Annotate(state fwk.CycleState, assumed *corev1.Pod, key, value string) {
	if value == "" && assumed.Annotations[key] == "" {
		return
	}
	pending := cycle.Read[annotations](state, stateKey)
	if pending == nil {
		pending = annotations{}
		state.Write(stateKey, pending)
	}
	pending[key] = value
	upstream.AnnotateAssumedPod(assumed, key, value)
}

// Plugin binds the pods that Annotate was called for, and leaves the rest to DefaultBinder.
type Plugin struct{ client kubernetes.Interface }

// New builds the plugin, which takes no arguments.
func New(_ context.Context, object runtime.Object, handle fwk.Handle, _ *cluster.Cluster) (*Plugin, error) {
	return &Plugin{handle.ClientSet()}, args.Decode(Name, object, &args.Meta{})
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// Bind implements fwk.BindPlugin. The API server copies a Binding's annotations to the pod.
func (p *Plugin) Bind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	pending := cycle.Read[annotations](state, stateKey)
	if pending == nil {
		return fwk.NewStatus(fwk.Skip)
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Annotations: pending},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}
	return fwk.AsStatus(p.bindUntilKnown(ctx, binding))
}

// bindUntilKnown binds until the outcome is known. A request whose answer was lost may have bound the pod, and freeing
// its exclusive CPUs then would let a second pod have them.
func (p *Plugin) bindUntilKnown(ctx context.Context, binding *corev1.Binding) error {
	pods := p.client.CoreV1().Pods(binding.Namespace)
	failure := pods.Bind(ctx, binding, metav1.CreateOptions{})
	if failure == nil || refused(failure) {
		return failure
	}
	err := wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		// The first request may still be in flight. If this one succeeds, that one no longer can.
		if pods.Bind(ctx, binding, metav1.CreateOptions{}) == nil {
			failure = nil
			return true, nil
		}
		pod, err := pods.Get(ctx, binding.Name, metav1.GetOptions{})
		if err == nil && pod.UID == binding.UID && pod.Spec.NodeName == binding.Target.Name {
			failure = nil
		}
		return err == nil || apierrors.IsNotFound(err), nil
	})
	if err != nil {
		return fmt.Errorf("%w, and the pod could not be read back: %w", failure, err)
	}
	return failure
}

// refused reports whether the API server answered that it did not act.
func refused(err error) bool {
	status, ok := err.(apierrors.APIStatus) //nolint:errorlint // the client does not wrap these
	return ok && status.Status().Code < http.StatusInternalServerError
}
