package coscheduling

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"time"

	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/gang"
)

// Kubernetes 1.36 serves PodGroups as v1alpha2. 1.37 serves v1beta1 and v1alpha3, which have the same fields.
const kubernetes136 = "v1alpha2"

// kubernetesPodGroup is a PodGroup of scheduling.k8s.io, of any of those versions.
type kubernetesPodGroup struct{ schedulingv1beta1.PodGroup }

func (p *kubernetesPodGroup) DeepCopyObject() runtime.Object {
	return &kubernetesPodGroup{*p.DeepCopy()}
}

// UnmarshalJSON also reads the disruptionMode of v1alpha2, which is a string.
func (p *kubernetesPodGroup) UnmarshalJSON(data []byte) error {
	var old struct {
		Spec struct{ DisruptionMode string }
	}
	if json.Unmarshal(data, &old) != nil || old.Spec.DisruptionMode == "" {
		return json.Unmarshal(data, &p.PodGroup)
	}
	// A value of the wrong type does not keep the other fields from being read.
	err := json.Unmarshal(data, &p.PodGroup)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); err != nil && (!ok || wrong.Field != "spec.disruptionMode") {
		return err
	}
	p.Spec.DisruptionMode = nil
	if old.Spec.DisruptionMode == "PodGroup" {
		p.Spec.DisruptionMode = &schedulingv1beta1.DisruptionMode{All: &schedulingv1beta1.AllDisruptionMode{}}
	}
	return nil
}

// watchOtherPodGroups watches the PodGroups of scheduler-plugins and of Kubernetes, whenever the cluster has them.
// scheduler-plugins has a controller of its own for their status.
func (c *controller) watchOtherPodGroups(handle fwk.Handle, clusterState *cluster.Cluster) error {
	_, pluginsErr := cluster.WatchOptional(clusterState, handle.ClientSet().Discovery(),
		c.optional(extension.PodGroupAPISchedulerPlugins, "v1alpha1"),
		func(key string, object *sigs.PodGroup) {
			c.pods.WithGangs(func(gangs *gang.Cache) { gangs.SetSchedulerPluginsPodGroup(key, object) })
		})
	watched, err := cluster.WatchOptional(clusterState, handle.ClientSet().Discovery(),
		c.optional(extension.PodGroupAPIKubernetes, "v1beta1", "v1alpha3", kubernetes136),
		func(key string, object *kubernetesPodGroup) {
			var podGroup *schedulingv1beta1.PodGroup
			if object != nil {
				podGroup = &object.PodGroup
			}
			c.pods.WithGangs(func(gangs *gang.Cache) { gangs.SetKubernetesPodGroup(key, podGroup) })
		})
	writer := &conditionWriter{controller: c, watched: watched, client: handle.ClientSet().Discovery().RESTClient()}
	clusterState.WhenLeading(writer.run)
	return errors.Join(pluginsErr, err)
}

func (c *controller) optional(api extension.PodGroupAPI, versions ...string) cluster.OptionalResource {
	return cluster.OptionalResource{
		Group:    string(api),
		Resource: "podgroups",
		Versions: versions,
		Awaited: func() (awaited bool) {
			c.pods.WithGangs(func(gangs *gang.Cache) { awaited = gangs.Awaits(api) })
			return awaited
		},
		SetUnreadable: func(why string) {
			c.pods.WithGangs(func(gangs *gang.Cache) { gangs.SetUnreadable(api, why) })
		},
	}
}

// conditionsPerSecond bounds what a conditionWriter asks of the API server.
const conditionsPerSecond = 25

// conditionWriter gives Kubernetes' PodGroups the condition that kube-scheduler would.
type conditionWriter struct {
	*controller
	watched *cluster.OptionalWatch
	client  rest.Interface
}

func (w *conditionWriter) run(ctx context.Context) {
	var published uint64
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if changes := w.changes(); changes != published && w.patchAll(ctx) {
			published = changes
		}
	}, time.Second)
}

// patchAll reports whether all the PodGroups are up to date now.
func (w *conditionWriter) patchAll(ctx context.Context) (complete bool) {
	version, conditionType := w.watched.Version(), schedulingv1beta1.PodGroupInitiallyScheduled
	if version == kubernetes136 {
		conditionType = "PodGroupScheduled"
	}
	budget := conditionsPerSecond
	complete = true
	for _, stored := range w.watched.Store.List() {
		podGroup := stored.(*kubernetesPodGroup)
		conditions := slices.Clone(podGroup.Status.Conditions)
		if meta.IsStatusConditionTrue(conditions, conditionType) {
			continue // it never goes back
		}
		var condition *metav1.Condition
		w.pods.WithGangs(func(gangs *gang.Cache) {
			condition = gangs.InitiallyScheduled(podGroup.Namespace+"/"+podGroup.Name, w.hasProfile)
		})
		if condition == nil {
			continue
		}
		condition.Type, condition.ObservedGeneration = conditionType, podGroup.Generation
		if !meta.SetStatusCondition(&conditions, *condition) {
			continue
		}
		budget--
		if budget < 0 {
			return false
		}
		err := w.patch(ctx, version, podGroup, conditions)
		// After a conflict or a deletion, the watch brings a change.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			klog.FromContext(ctx).Error(err, "Cannot write a status", "podGroup", klog.KObj(podGroup))
			complete = false
		}
	}
	return complete
}

func (w *conditionWriter) patch(ctx context.Context, version string, podGroup *kubernetesPodGroup, conditions []metav1.Condition) error {
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta                `json:"metadata"`
		Status   schedulingv1beta1.PodGroupStatus `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: podGroup.ResourceVersion}, schedulingv1beta1.PodGroupStatus{Conditions: conditions}})
	if err != nil {
		return err
	}
	status := path.Join("/apis", schedulingv1beta1.GroupName, version, "namespaces", podGroup.Namespace, "podgroups", podGroup.Name, "status")
	return w.client.Patch(types.MergePatchType).AbsPath(status).Body(patch).Do(ctx).Error()
}
