package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/apis/strictjson"
)

const (
	labelCreatedBy = "app.kubernetes.io/created-by"
	creator        = "koord-descheduler"
)

func isOurs(r *scheduling.Reservation) bool { return r.Labels[labelCreatedBy] == creator }

// reservationName is the job's UID unless it names a reservation, so making one twice makes one.
func reservationName(job *scheduling.PodMigrationJob) string {
	if options := job.Spec.ReservationOptions; options != nil && options.ReservationRef != nil {
		return options.ReservationRef.Name
	}
	return string(job.UID)
}

// givenReservation decodes a job's template, or returns an empty Reservation.
func givenReservation(job *scheduling.PodMigrationJob) (*scheduling.Reservation, error) {
	r, options := &scheduling.Reservation{}, job.Spec.ReservationOptions
	if options == nil || options.Template == nil {
		return r, nil
	}
	err := strictjson.Decode(options.Template.Raw, r)
	switch {
	case err != nil:
	case r.Name != "" || r.GenerateName != "":
		err = errors.New("metadata.name: the Reservation is named after the job; for one of your own, use reservationRef")
	case !r.Spec.Once():
		err = errors.New("spec.allocateOnce: the Reservation is for one pod; for a shared one, use reservationRef")
	case r.Spec.Template != nil:
		_, err = r.Spec.PodTemplate()
	}
	if err != nil {
		return nil, fmt.Errorf("spec.reservationOptions.template: %w", err)
	}
	return r, nil
}

// NewReservation returns the Reservation that reserves room for the replacement of a job's pod.
func NewReservation(job *scheduling.PodMigrationJob, pod *corev1.Pod) (*scheduling.Reservation, error) {
	r, err := givenReservation(job)
	if err != nil {
		return nil, err
	}
	template := schedulingTemplate(pod)
	if r.Spec.Template != nil {
		if template, err = r.Spec.PodTemplate(); err != nil {
			return nil, err
		}
		template.Namespace = cmp.Or(template.Namespace, pod.Namespace)
		template.Spec.SchedulerName = cmp.Or(template.Spec.SchedulerName, pod.Spec.SchedulerName)
	}
	if target := job.Spec.TargetNode; target != "" {
		requireNode(&template.Spec, corev1.NodeSelectorOpIn, target)
	} else if pod.Spec.NodeName != "" {
		requireNode(&template.Spec, corev1.NodeSelectorOpNotIn, pod.Spec.NodeName)
	}
	r.Spec.SetPodTemplate(template)

	r.Name = reservationName(job)
	r.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: scheduling.GroupVersion.String(), Kind: "PodMigrationJob", Name: job.Name, UID: job.UID},
	}
	metav1.SetMetaDataLabel(&r.ObjectMeta, labelCreatedBy, creator)
	if r.Labels[extension.LabelReservationOrder] == "" {
		r.Labels[extension.LabelReservationOrder] = strconv.FormatInt(job.CreationTimestamp.UnixMilli(), 10)
	}
	// It expires by itself if the descheduler never comes back, but not before the job's latest deadline.
	r.Spec.TTL = cmp.Or(r.Spec.TTL, &metav1.Duration{Duration: ttlOf(job) + ttlAfterEviction(job)})
	if len(r.Spec.AllOwners()) == 0 {
		r.Spec.Owners = []scheduling.ReservationOwner{ownerOf(pod)}
	}
	return r, nil
}

func ownerOf(pod *corev1.Pod) scheduling.ReservationOwner {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && pod.Spec.NodeName != "" {
		return scheduling.ReservationOwner{Controller: &scheduling.ReservationController{
			APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID, Namespace: pod.Namespace}}
	}
	return scheduling.ReservationOwner{Object: &corev1.ObjectReference{Namespace: pod.Namespace, Name: pod.Name}}
}

// schedulingTemplate keeps only what bears on a pod's placement: a Reservation is not in the pod's namespace,
// so it must not show the pod's commands and environment to whoever may read it.
func schedulingTemplate(pod *corev1.Pod) *corev1.PodTemplateSpec {
	pod = pod.DeepCopy()
	spec := &pod.Spec
	stripped := func(containers []corev1.Container) []corev1.Container {
		for i, c := range containers {
			containers[i] = corev1.Container{
				Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy,
			}
			containers[i].Resources.Claims = nil
		}
		return containers
	}
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool {
		return !strings.Contains(key, "koordinator.sh/") || key == extension.AnnotationReservationAffinity ||
			slices.Contains(extension.ProtectedAnnotations(), key)
	})
	return &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels, Annotations: pod.Annotations},
		Spec: corev1.PodSpec{
			InitContainers: stripped(spec.InitContainers),
			Containers:     stripped(spec.Containers),
			Resources:      spec.Resources,
			Overhead:       spec.Overhead,
			Volumes:        slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim == nil }),
			HostNetwork:    spec.HostNetwork,

			NodeSelector:              spec.NodeSelector,
			Affinity:                  spec.Affinity,
			Tolerations:               spec.Tolerations,
			TopologySpreadConstraints: spec.TopologySpreadConstraints,

			SchedulerName:     spec.SchedulerName,
			PriorityClassName: spec.PriorityClassName,
			Priority:          spec.Priority,
			PreemptionPolicy:  new(corev1.PreemptNever),
		},
	}
}

// requireNode narrows each alternative of a pod's required node affinity by a node's name.
func requireNode(spec *corev1.PodSpec, operator corev1.NodeSelectorOperator, node string) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*required = cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}})
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields,
			corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{node}})
	}
}
