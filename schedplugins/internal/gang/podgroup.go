package gang

import (
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

type podGroupKey struct {
	api  extension.PodGroupAPI
	name string // namespace/name
}

// podGroup is what a PodGroup of any API says.
type podGroup struct {
	podGroupSpec
	api extension.PodGroupAPI
	// invalid says what is wrong with it, or cannot be honoured.
	invalid string
	// ownedSince is when it was created, if a controller made it for one run of a workload.
	ownedSince *metav1.Time
}

// podGroupSpec has exported fields so that it can be compared.
type podGroupSpec struct {
	Settings     extension.GangSettings
	MinResources corev1.ResourceList
	// DisruptAll means that no pod may be preempted without the others.
	DisruptAll bool
}

func newPodGroup(object metav1.Object, spec podGroupSpec, err error) *podGroup {
	p := &podGroup{podGroupSpec: spec}
	if err != nil {
		p.invalid = err.Error()
	}
	if metav1.GetControllerOfNoCopy(object) != nil {
		p.ownedSince = new(object.GetCreationTimestamp())
	}
	return p
}

// SetPodGroup adds or changes one of Headroom's PodGroups, or with nil deletes it.
func (c *Cache) SetPodGroup(name string, object *sigs.PodGroup) {
	c.setPodGroup(podGroupKey{extension.PodGroupAPIHeadroom, name}, readPodGroup(object))
}

// SetSchedulerPluginsPodGroup is SetPodGroup for extension.PodGroupAPISchedulerPlugins, whose spec is the same.
func (c *Cache) SetSchedulerPluginsPodGroup(name string, object *sigs.PodGroup) {
	c.setPodGroup(podGroupKey{extension.PodGroupAPISchedulerPlugins, name}, readPodGroup(object))
}

// SetKubernetesPodGroup is SetPodGroup for extension.PodGroupAPIKubernetes.
func (c *Cache) SetKubernetesPodGroup(name string, object *schedulingv1beta1.PodGroup) {
	c.setPodGroup(podGroupKey{extension.PodGroupAPIKubernetes, name}, readKubernetesPodGroup(object))
}

func readPodGroup(object *sigs.PodGroup) *podGroup {
	if object == nil {
		return nil
	}
	settings, err := extension.ReadGangSettings(object.Namespace, object.Annotations, int(object.Spec.MinMember))
	if seconds := object.Spec.ScheduleTimeoutSeconds; seconds != nil && *seconds > 0 {
		settings.Wait = time.Duration(*seconds) * time.Second
	}
	return newPodGroup(object, podGroupSpec{Settings: settings, MinResources: object.Spec.MinResources}, err)
}

func readKubernetesPodGroup(object *schedulingv1beta1.PodGroup) *podGroup {
	if object == nil {
		return nil
	}
	// The policy "basic" has no minimum.
	var spec podGroupSpec
	var err error
	if gang := object.Spec.SchedulingPolicy.Gang; gang != nil {
		spec.Settings, err = extension.ReadGangSettings(object.Namespace, object.Annotations, int(gang.MinCount))
	}
	spec.DisruptAll = object.Spec.DisruptionMode != nil && object.Spec.DisruptionMode.All != nil

	const unsupported = " is not supported by koord-scheduler; leave it out, or use the cluster's own scheduler"
	switch constraints := object.Spec.SchedulingConstraints; {
	case constraints != nil && len(constraints.Topology) > 0:
		err = errors.New("spec.schedulingConstraints" + unsupported)
	case len(object.Spec.ResourceClaims) > 0:
		err = errors.New("spec.resourceClaims" + unsupported)
	case object.Spec.ParentCompositePodGroupName != nil:
		err = errors.New("spec.parentCompositePodGroupName" + unsupported)
	}
	return newPodGroup(object, spec, err)
}

func (c *Cache) setPodGroup(key podGroupKey, next *podGroup) {
	last := c.podGroups[key]
	if next == nil {
		delete(c.podGroups, key)
	} else {
		next.api = key.api
		c.podGroups[key] = next
	}
	c.changes++
	for _, g := range c.gangs[key.name] {
		if !sameSpec(last, next) {
			// A plugin may have rejected the pending members because of the old spec, so have Sync requeue them.
			for m := range g.pendingMembers {
				c.setRejection(m, "its PodGroup has changed")
			}
		}
		c.changed(g)
	}
}

func sameSpec(a, b *podGroup) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.invalid == b.invalid && equality.Semantic.DeepEqual(a.podGroupSpec, b.podGroupSpec)
}

// podGroup finds the PodGroup for a pod that names one of some API, or none. Headroom's stands in for any but
// Kubernetes' own, so a cluster needs no second CRD for pods that have the label of scheduler-plugins.
func (c *Cache) podGroup(api extension.PodGroupAPI, name string) *podGroup {
	if named := c.podGroups[podGroupKey{api, name}]; named != nil || api == extension.PodGroupAPIKubernetes {
		return named
	}
	return c.podGroups[podGroupKey{extension.PodGroupAPIHeadroom, name}]
}

// SetUnreadable says why an API's PodGroups cannot be read, or with "" that they can.
func (c *Cache) SetUnreadable(api extension.PodGroupAPI, why string) {
	if c.unreadable[api] != why {
		c.unreadable[api] = why
		c.changes++
	}
}

func (c *Cache) whyAbsent(api extension.PodGroupAPI, name string) string {
	switch {
	case api == extension.PodGroupAPIHeadroom:
		return fmt.Sprintf("PodGroup %s does not exist", name)
	case c.unreadable[api] != "":
		return fmt.Sprintf("PodGroup %s of %s cannot be read: %s", name, api, c.unreadable[api])
	default:
		return fmt.Sprintf("PodGroup %s of %s does not exist", name, api)
	}
}

// Awaits reports whether a rejected pod names a PodGroup of an API.
func (c *Cache) Awaits(api extension.PodGroupAPI) bool {
	for g := range c.rejectedGangs {
		for m := range g.pendingMembers {
			if m.api == api {
				return true
			}
		}
	}
	return false
}

// minResourcesFor returns spec.minResources. An operator such as Kubeflow's adds it up from its templates, before a
// profile turns the pods' cpu and memory into lent resources. Such pods need none of either.
func (p *podGroup) minResourcesFor(pod *corev1.Pod) corev1.ResourceList {
	if p.api != extension.PodGroupAPISchedulerPlugins || !extension.Borrows(pod) {
		return p.MinResources
	}
	rest := maps.Clone(p.MinResources)
	delete(rest, corev1.ResourceCPU)
	delete(rest, corev1.ResourceMemory)
	return rest
}
