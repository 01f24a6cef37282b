package kueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/profile"
)

// excludedFor is the longest that a requeued workload is kept off the lent flavor, for Kueue to find it another.
const excludedFor = 15 * time.Second

type reconciler struct {
	*controller.Env
	badFlavor, badQueue *controller.Warner

	flavors *kube.Cache[*resourceFlavor]
	cohorts *kube.Cache[*cohort]
	// These are nil until the cluster has a lent flavor.
	checks    *kube.Cache[*admissionCheck]
	queues    *kube.Cache[*clusterQueue]
	workloads *kube.Cache[*workload]
	pods      *kube.Cache[*corev1.Pod]

	requeued map[types.UID]*requeue
	// untranslatedRetries counts the times that each workload was requeued for that cause.
	untranslatedRetries map[types.UID]int
	written             time.Time
}

// Add adds the controller, which waits for Kueue to be installed.
func Add(env *controller.Env) error {
	r := &reconciler{
		Env: env, badFlavor: env.Warner("InvalidLentFlavor"), badQueue: env.Warner("InvalidLentQueue"),
		requeued: map[types.UID]*requeue{}, untranslatedRetries: map[types.UID]int{},
	}
	return env.WhenServed(groupVersion().WithKind("Cohort"), func(ctx context.Context) {
		r.flavors = kube.For[resourceFlavor](env.API, groupVersion().WithResource("resourceflavors")).
			Labelled(extension.LabelLent).StartCache(ctx, nil, func() {})
		r.cohorts = kube.For[cohort](env.API, groupVersion().WithResource("cohorts")).
			Where("metadata.name="+Name).StartCache(ctx, nil, func() {})
		env.Repeat(ctx, "kueue", r.pass)
	})
}

// watchWorkloads starts what a cluster without a lent flavor need not pay for.
func (r *reconciler) watchWorkloads(ctx context.Context) {
	changed := make(chan struct{}, 1)
	r.checks = kube.For[admissionCheck](r.API, groupVersion().WithResource("admissionchecks")).
		Where("metadata.name="+Name).StartCache(ctx, nil, func() {})
	r.queues = kube.For[clusterQueue](r.API, groupVersion().WithResource("clusterqueues")).StartCache(ctx, nil, func() {})
	r.pods = kube.For[corev1.Pod](r.API, kube.Pods()).Labelled(extension.LabelLent).StartCache(ctx, trimPod, func() {})
	r.workloads = kube.For[workload](r.API, groupVersion().WithResource("workloads")).StartCache(ctx, nil, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	go r.answerChecks(ctx, changed)
}

func trimPod(pod *corev1.Pod) {
	whole := corev1.Container{Resources: corev1.ResourceRequirements{Requests: ownRequests(pod)}}
	pod.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, Containers: []corev1.Container{whole}}
	pod.Status = corev1.PodStatus{Phase: pod.Status.Phase, Conditions: pod.Status.Conditions, NominatedNodeName: pod.Status.NominatedNodeName}
}

// lentFlavors returns them in the order of their names.
func (r *reconciler) lentFlavors() (flavors []*resourceFlavor, synced bool) {
	labelled, synced := r.flavors.Objects()
	slices.SortFunc(labelled, func(a, b *resourceFlavor) int { return cmp.Compare(a.Name, b.Name) })
	flavors = slices.DeleteFunc(labelled, func(f *resourceFlavor) bool { return f.Labels[extension.LabelLent] != extension.LentBatch })
	return flavors[:min(len(flavors), maxFlavors)], synced
}

func among(flavors []*resourceFlavor) func(name string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(flavors, func(f *resourceFlavor) bool { return f.Name == name })
	}
}

// answerChecks runs beside the passes, so that a large cluster's pace does not delay admissions.
func (r *reconciler) answerChecks(ctx context.Context, changed <-chan struct{}) {
	const batchDelay, retryDelay = 100 * time.Millisecond, 10 * time.Second
	for {
		select {
		case <-changed:
		case <-time.After(retryDelay):
		case <-ctx.Done():
			return
		}
		flavors, _ := r.lentFlavors()
		workloads, _ := r.workloads.Objects()
		for _, w := range workloads {
			if !w.checkIs(statePending) {
				continue
			}
			if _, err := controller.RetryStale(r.setCheck(ctx, w, answerTo(w, among(flavors)))); err != nil && ctx.Err() == nil {
				r.Log.Error("cannot answer an admission check", "workload", kube.Key(w), "error", err)
			}
		}
		time.Sleep(batchDelay)
	}
}

func (r *reconciler) pass(ctx context.Context, nodes []corev1.Node) error {
	flavors, flavorsSynced := r.lentFlavors()
	cohorts, cohortsSynced := r.cohorts.Objects()
	if !flavorsSynced || !cohortsSynced {
		return nil
	}
	profiles, err := r.profiles(ctx)
	if err != nil {
		return err
	}
	translated := slices.ContainsFunc(profiles, profile.SelectsLentFlavor)
	r.warn(flavors, translated)
	if len(flavors)+len(cohorts) == 0 {
		return nil
	}
	if r.workloads == nil {
		r.watchWorkloads(ctx)
	}
	workloads, workloadsSynced := r.workloads.Objects()
	pods, podsSynced := r.pods.Objects()
	if !workloadsSynced || !podsSynced {
		return nil
	}

	now := time.Now()
	toRetry := r.trackRequeues(workloads, pods, profiles, now)
	if !translated {
		nodes = nil // the pods would be ordinary, on no quota but this one
	}
	wanted := lentQuotas(flavors, nodes, r.requestsOn(workloads, pods))
	wanted.exclude(r.requeued, workloads)

	sinceWritten := now.Sub(r.written)
	if len(r.requeued) > 0 {
		sinceWritten = smallChangeDelay
	}
	if len(cohorts) == 0 || worthWriting(cohorts[0].Spec.quotas(), wanted, sinceWritten) {
		if err := r.applyCohort(ctx, cohorts, flavors, wanted); err != nil {
			return err
		}
		r.written = now
	}
	errs := []error{r.ensureCheck(ctx, flavors)}
	for _, w := range toRetry {
		errs = append(errs, r.takeOffLentFlavor(ctx, w, now))
	}
	return errors.Join(errs...)
}

// takeOffLentFlavor requeues or rejects a workload of r.requeued.
func (r *reconciler) takeOffLentFlavor(ctx context.Context, w *workload, now time.Time) error {
	tracked := r.requeued[w.UID]
	answer := checkState{Name: Name, State: stateRetry, Message: "Its pods found no node with the lent resources for them"}
	if tracked.untranslated {
		answer = answerToUntranslated(r.untranslatedRetries[w.UID])
	}
	if err := r.setCheck(ctx, w, answer); err != nil {
		return err
	}
	r.Log.Info("a workload leaves its lent flavor", "workload", kube.Key(w), "state", answer.State, "reason", answer.Message)
	tracked.retried = now
	switch {
	case answer.State == stateRejected:
		// If it is activated again, it starts afresh.
		delete(r.untranslatedRetries, w.UID)
		delete(r.requeued, w.UID)
	case tracked.untranslated:
		r.untranslatedRetries[w.UID]++
	}
	return nil
}

func (r *reconciler) profiles(ctx context.Context) (profiles []*config.ClusterColocationProfile, err error) {
	var list config.ClusterColocationProfileList
	err = r.Manager.GetCache().List(ctx, &list)
	for i := range list.Items {
		profiles = append(profiles, &list.Items[i])
	}
	return profiles, err
}

func (r *reconciler) warn(flavors []*resourceFlavor, translated bool) {
	labelled, _ := r.flavors.Objects()
	for _, flavor := range labelled {
		var fault string
		switch value := flavor.Labels[extension.LabelLent]; {
		case value != extension.LentBatch:
			fault = fmt.Sprintf("label %s: %q is unknown; write %q", extension.LabelLent, value, extension.LentBatch)
		case !slices.Contains(flavors, flavor):
			fault = fmt.Sprintf("it has no quota, since at most %d flavors can be lent", maxFlavors)
		case !translated:
			fault = "its quota is 0, since no ClusterColocationProfile selects its pods; run: koordctl profiles kueue | kubectl apply -f -"
		}
		r.badFlavor.Set(flavor.Name, reference("ResourceFlavor", &flavor.ObjectMeta), fault)
	}
	queues, _ := r.queues.Objects()
	for _, queue := range queues {
		r.badQueue.Set(queue.Name, reference("ClusterQueue", &queue.ObjectMeta), queue.fault(among(flavors)))
	}
}

func workloadOf(pod *corev1.Pod) cluster.Key {
	return cluster.Key{Namespace: pod.Namespace, Name: pod.Annotations[extension.AnnotationKueueWorkload]}
}

// trackRequeues updates r.requeued. It returns the workloads that were stuck in the last pass too, so that Kueue has had
// time to see the quota that excludes them.
func (r *reconciler) trackRequeues(workloads []*workload, pods []*corev1.Pod, profiles []*config.ClusterColocationProfile, now time.Time) (toRetry []*workload) {
	podsOf := map[cluster.Key][]*corev1.Pod{}
	for _, pod := range pods {
		podsOf[workloadOf(pod)] = append(podsOf[workloadOf(pod)], pod)
	}
	last := maps.Clone(r.requeued)
	clear(r.requeued)
	existing := sets.New[types.UID]()
	for _, w := range workloads {
		existing.Insert(w.UID)
		own := podsOf[kube.Key(w)]
		switch known := last[w.UID]; {
		case known != nil && !known.retried.IsZero():
			admitted := meta.FindStatusCondition(w.Status.Conditions, "Admitted")
			readmitted := admitted != nil && admitted.Status == metav1.ConditionTrue && !admitted.LastTransitionTime.Time.Before(known.retried.Truncate(time.Second))
			if !readmitted && now.Sub(known.retried) < excludedFor {
				r.requeued[w.UID] = known
			}
		case w.checkIs(stateReady) && (isUntranslated(own) || isStuck(own, profiles, now)):
			r.requeued[w.UID] = &requeue{usage: w.usage(), untranslated: isUntranslated(own)}
			if known != nil {
				toRetry = append(toRetry, w)
			}
		}
	}
	maps.DeleteFunc(r.untranslatedRetries, func(uid types.UID, _ int) bool { return !existing.Has(uid) })
	return toRetry
}

// requestsOn takes a pod as Kueue's only while its workload holds quota. Any author can write the label.
func (r *reconciler) requestsOn(workloads []*workload, pods []*corev1.Pod) func(node string) nodeRequests {
	holding, admitted := sets.New[cluster.Key](), sets.New[cluster.Key]()
	for _, w := range workloads {
		if w.assignments() != nil {
			holding.Insert(kube.Key(w))
		}
	}
	for _, pod := range pods {
		if holding.Has(workloadOf(pod)) {
			admitted.Insert(kube.Key(pod))
		}
	}
	return func(node string) (requests nodeRequests) {
		for _, pod := range r.Store.PodsOn(node) {
			requests.all = requests.all.Add(pod.Batch)
			if admitted.Has(pod.Key) {
				requests.admitted = requests.admitted.Add(pod.Batch)
			}
		}
		return requests
	}
}
