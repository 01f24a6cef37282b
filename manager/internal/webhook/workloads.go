package webhook

import (
	"cmp"
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/kueue"
	"headroom.dev/headroom/manager/internal/podcheck"
	"headroom.dev/headroom/manager/internal/profile"
	"headroom.dev/headroom/manager/internal/workload"
)

// preview is what admission would make of a template's pods.
type preview struct {
	// pod is as it would be stored.
	pod *corev1.Pod
	// obstacle is why the profiles that select it would not apply.
	obstacle *profile.Obstacle
	// lentByProfile is true if it borrows only because of its profiles.
	lentByProfile bool
	warnings      []string
}

// preview takes every profile with a probability above 0 to apply.
func (h handlers) preview(ctx context.Context, namespaceName string, owner *metav1.OwnerReference, template *corev1.PodTemplateSpec) (preview, error) {
	namespace, err := h.namespace(ctx, namespaceName)
	if err != nil {
		return preview{}, err
	}
	var all config.ClusterColocationProfileList
	if namespaceName != metav1.NamespaceSystem && namespaceName != h.Namespace {
		if err := h.Manager.GetCache().List(ctx, &all); err != nil {
			return preview{}, err
		}
	}
	deps := profile.Dependencies{PriorityClass: h.priorityClasses(ctx), Draw: func() int { return 0 }}
	p := preview{pod: profile.PodOf(template, namespace.LimitRanges, deps)}
	p.pod.Namespace = namespaceName
	if owner != nil {
		p.pod.OwnerReferences = []metav1.OwnerReference{*owner}
	}

	if profiles := profile.Selecting(all.Items, p.pod, namespace.Labels); len(profiles) > 0 {
		var changed *corev1.Pod
		if changed, p.obstacle, err = h.admit(ctx, p.pod, profiles, namespace, deps); err != nil {
			return preview{}, err
		}
		p.lentByProfile = changed != nil && extension.Borrows(changed) && !extension.Borrows(p.pod)
		p.pod = cmp.Or(changed, p.pod)
	}
	p.warnings = profile.Convert(p.pod, namespace.LimitRanges)
	profile.DefaultPriority(p.pod, deps)
	return p, nil
}

// mutateJob never refuses: if a Job stays as it is, so do its pods.
func (h handlers) mutateJob(ctx context.Context, r review[batchv1.Job]) ([]string, error) {
	const leftAsTheyAre = "its pods will be left as they are, without their ClusterColocationProfile: "
	job := r.object
	if r.old != nil {
		workload.KeepIgnoringDisruptions(r.old, job)
		return nil, nil
	}
	if !h.hasKey(ctx) {
		return nil, nil
	}
	p, err := h.preview(ctx, r.Namespace, metav1.GetControllerOf(job), profile.JobTemplate(cmp.Or(job.Name, job.GenerateName), &job.Spec))
	// Kueue chooses a flavor later, when the fields that IgnoreDisruptions sets can no longer be edited.
	queued, queueErr := kueue.MayBeLent(ctx, h.Manager.GetCache(), r.Namespace, job)
	err = cmp.Or(err, queueErr)
	kept := workload.VolumeKeptAcrossRetries(job)
	switch {
	case err != nil:
		return []string{"cannot tell whether its pods will run on lent resources: " + err.Error()}, nil
	case kept != "" && (p.lentByProfile || (queued && !extension.Borrows(p.pod))):
		return []string{leftAsTheyAre + "a retry would lose the files in volume " + kept + "; if it can do without them, write restartPolicy: Never"}, nil
	case queued || extension.Borrows(p.pod):
		return workload.IgnoreDisruptions(job), nil
	case p.obstacle != nil:
		return []string{leftAsTheyAre + p.obstacle.Message}, nil
	default:
		return nil, nil
	}
}

// markStopped sees the status of a Job's pod whose containers the koordlet stopped, or that its kubelet rejected.
func markStopped(_ context.Context, r review[corev1.Pod]) ([]string, error) {
	workload.MarkStopped(r.object, metav1.Now())
	if r.old != nil {
		workload.MarkRejected(r.old, r.object, metav1.Now())
	}
	return nil, nil
}

// anyWorkload reads the pod template of a Job, a CronJob or any kind of the group apps.
type anyWorkload struct {
	Spec struct {
		batchv1.JobSpec `json:",inline"`
		JobTemplate     *batchv1.JobTemplateSpec `json:"jobTemplate"`
	} `json:"spec"`
}

// validateWorkload tells the author of a template what only its controller would hear. Like Pod Security,
// it only warns, since a profile or a PriorityClass yet to come may supply what is missing.
func (h handlers) validateWorkload(ctx context.Context, r review[anyWorkload]) ([]string, error) {
	if !h.hasKey(ctx) {
		return nil, nil
	}
	spec := &r.object.Spec
	template := &spec.Template
	if spec.JobTemplate != nil {
		template = profile.JobTemplate(r.Name, &spec.JobTemplate.Spec)
	} else if r.Kind.Kind == "Job" {
		template = profile.JobTemplate(r.Name, &spec.JobSpec)
	}
	p, err := h.preview(ctx, r.Namespace, nil, template)
	if err != nil {
		return []string{"its pod template is not checked: " + err.Error()}, nil
	}
	errs, warnings := podcheck.Create(p.pod)
	warnings = slices.Concat(p.warnings, warnings)
	for _, err := range errs {
		warnings = append(warnings, "its pods will be refused: "+err.Error())
	}
	return warnings, nil
}
