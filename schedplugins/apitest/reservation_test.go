package apitest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

func (c *cluster) reservations() dynamic.ResourceInterface {
	return c.dynamic.Resource(scheduling.GroupVersion.WithResource("reservations"))
}

// reservationFor keeps room for a pod, which it makes an owner.
func reservationFor(name string, pod *podBuilder) *scheduling.Reservation {
	r := fixture.Reservation(name, "")
	r.Spec.SetPodTemplate(&corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.of(name).Labels,
		Annotations: pod.Annotations}, Spec: pod.Spec})
	return r
}

// of makes a pod an owner of a fixture.Reservation.
func (p *podBuilder) of(reservation string) *podBuilder { return p.label("app", reservation) }

func (c *cluster) putReservation(r *scheduling.Reservation) {
	c.t.Helper()
	c.put(scheduling.GroupVersion.WithResource("reservations"), r)
}

// reserve creates a Reservation and waits for it to be Available.
func (c *cluster) reserve(r *scheduling.Reservation) scheduling.ReservationStatus {
	c.t.Helper()
	c.putReservation(r)
	return c.reservationSays(r.Name, "Available")
}

func (c *cluster) editReservation(name, patch string) {
	c.t.Helper()
	_, err := c.reservations().Patch(c.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.Must(err)
}

// reservationSays waits for the summary of a status, as in "Available on n, cpu=1 taken by [a]", to hold all these
// phrases.
func (c *cluster) reservationSays(name string, phrases ...string) (status scheduling.ReservationStatus) {
	c.t.Helper()
	c.Eventually(fmt.Sprintf("Reservation %s to say %q", name, phrases), func() error {
		var r scheduling.Reservation
		object, err := c.reservations().Get(c.ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		c.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &r))
		var owners []string
		for _, owner := range r.Status.CurrentOwners {
			owners = append(owners, owner.Name)
		}
		status = r.Status
		summary := fmt.Sprintf("%s on %s, cpu=%s taken by %v", status.Phase, status.NodeName, status.Allocated.Cpu(), owners)
		for _, condition := range status.Conditions {
			summary += fmt.Sprintf("; %s=%s %s: %s", condition.Type, condition.Status, condition.Reason, condition.Message)
		}
		for _, phrase := range phrases {
			if !strings.Contains(summary, phrase) {
				return errors.New(summary)
			}
		}
		return nil
	})
	return status
}

// wantIn checks which Reservation a pod was given; "" is none.
func (c *cluster) wantIn(pod *corev1.Pod, reservation string) *corev1.Pod {
	c.t.Helper()
	if given, err := extension.ReadReservationAllocated(pod); err != nil || given.Name != reservation {
		c.t.Errorf("%s on %s has the Reservation %q (%v), want %q", pod.Name, pod.Spec.NodeName, given.Name, err, reservation)
	}
	return pod
}

// largest checks that a pod of just so many CPUs fits, and leaves the cluster as it was.
func (c *cluster) largest(cpus int, name, app, reservation, refusal string) {
	c.t.Helper()
	over, fits := newPod(name+"-over", fmt.Sprintf("cpu=%dm", cpus*1000+1)).of(app), newPod(name, fmt.Sprint("cpu=", cpus)).of(app)
	c.addPods(over)
	c.refused(over, refusal)
	c.deletePod(over)
	c.wantIn(c.place(fits), reservation)
	c.deletePod(fits)
}

func TestReservationLeavesANonOwnerTwoAnAlignedOwnerFiveAndARestrictedOneThree(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("n", machineSize))
		c.addPods(newPod("others", "cpu=10").running("n"))
		c.start()
		c.reserve(fixture.Reservation("web", "cpu=4 memory=8Gi"))
		c.wantIn(c.place(newPod("first", "cpu=1 memory=2Gi").of("web")), "web")
		c.crash()

		c.largest(2, "stranger", "other", "", "n (the pod needs 2001m of cpu and can have 2 while 3 is reserved for others)")
		c.largest(5, "aligned", "web", "web", "Insufficient cpu")
		c.editReservation("web", `{"spec":{"allocatePolicy":"Restricted","ttl":"0"}}`)
		c.Eventually("the edit to be seen", func() error {
			if c.reservationSays("web").Expires != nil {
				return errors.New("it still expires")
			}
			return nil
		})
		c.largest(3, "restricted", "web", "web", "the pod needs 3001m of cpu and web has 3 left")
		c.reservationSays("web", "Available on n, cpu=1 taken by [first]", "Ready=True Available")
	})
}

func TestKoordinatorsReservationManifestsDoWhatTheySay(t *testing.T) {
	manifest := func(number int) string {
		return testenv.ReadShared(t, fmt.Sprintf("data/manifests/resource-reservation-%d.yaml", number))
	}
	small, owner, big := manifest(64), manifest(65), manifest(67)
	var deployment appsv1.Deployment
	if err := yaml.Unmarshal([]byte(manifest(68)), &deployment); err != nil {
		t.Fatal(err)
	}
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("node-0", "cpu=500m memory=800Mi"))
		c.start()
		c.Apply(small)
		c.reservationSays("reservation-demo", "Available on node-0")
		waiting := newPod("waiting", "cpu=300m").only("node-0")
		c.addPods(waiting)
		c.refused(waiting, "had their free room reserved")
		c.crash()
		c.Apply(owner)
		c.wantIn(c.bound(newPod("pod-demo-0", "")), "reservation-demo")
		c.reservationSays("reservation-demo", "Succeeded on node-0, cpu=200m taken by [pod-demo-0]", "Ready=False Succeeded")
		c.wantIn(c.bound(waiting), "")

		c.Apply(big)
		c.reservationSays("reservation-demo-big", "Pending",
			"Scheduled=False Unschedulable: it is pinned to node-1, and there is no such node")
		c.addNodes(newNode("node-1", "cpu=6 memory=20Gi"), newNode("roomy", "cpu=64 memory=256Gi"))
		c.reservationSays("reservation-demo-big", "Available on node-1")
		// No controller manager runs here to make the Deployment's pods.
		for i := range *deployment.Spec.Replicas {
			replica := newPod(fmt.Sprint("replica-", i), "")
			replica.Labels, replica.Spec = deployment.Spec.Template.Labels, deployment.Spec.Template.Spec
			c.wantOn(c.wantIn(c.place(replica), "reservation-demo-big"), "node-1")
			c.crash()
		}
		c.reservationSays("reservation-demo-big", "Available on node-1, cpu=4 taken by [replica-0 replica-1]")

		table, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/apis/scheduling.koordinator.sh/v1alpha1/reservations/reservation-demo-big").
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(c.ctx)
		if want := `["reservation-demo-big","Available","node-1","6","4","20Gi","20Gi","2`; err != nil ||
			!strings.Contains(string(table), want) {
			c.t.Errorf("kubectl would show %s (%v), want %s", table, err, want)
		}
	})
}

func TestTheArticlesReservationIsTakenByItsDeploymentsPod(t *testing.T) {
	article := testenv.ReadShared(t, "articles/mechanisms.txt")
	written, _, _ := strings.Cut(article[strings.Index(article, "kind: Reservation"):], "\n\n")
	// The article leaves out the apiVersion and the template.
	written = "apiVersion: scheduling.koordinator.sh/v1alpha1\n" + strings.Replace(written, "...",
		"{spec: {containers: [{name: a, resources: {limits: {cpu: 2}}}]}}", 1)
	replica := func(name, deployment string) *podBuilder {
		pod := newPod(name, "cpu=2").label("pod-template-hash", "7d9f")
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet",
			Name: deployment + "-7d9f", UID: "r", Controller: new(true)}}
		return pod
	}
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("node-1", "cpu=2"), newNode("roomy", "cpu=64"))
		c.Apply(written)
		c.reservationSays("my-reservation", "Pending")
		c.start()
		status := c.reservationSays("my-reservation", "Available on node-1")
		if lasts := status.Expires.Sub(status.Conditions[0].LastTransitionTime.Time); lasts > 300*time.Second {
			c.t.Errorf("it lasts for %v, want 300 seconds at most", lasts)
		}
		c.crash()
		c.wantOn(c.wantIn(c.place(replica("stranger", "deployment")), ""), "roomy")
		c.wantOn(c.wantIn(c.place(replica("owner", "deployment-5b8df84dd")), "my-reservation"), "node-1")
		c.reservationSays("my-reservation", "Succeeded")
	})
}

func TestNoOtherPodSlipsInWhileReservationsAreHandedOver(t *testing.T) {
	const count = 12
	withAndWithoutCrash(t, func(c *cluster) {
		for i := range count / 3 {
			c.addNodes(newNode(fmt.Sprint("n", i), "cpu=3"))
		}
		c.start()
		for i := range count {
			r := fixture.Reservation(fmt.Sprint("r", i), "cpu=1")
			r.Spec.AllocateOnce, r.Spec.Owners[0].LabelSelector.MatchLabels["app"] = nil, "web"
			c.putReservation(r)
			if i == count/2 {
				c.reservationSays("r0", "Available")
				c.crash()
			}
		}
		for i := range count {
			c.reservationSays(fmt.Sprint("r", i), "Available")
		}
		var nonOwners []*podBuilder
		for i := range count {
			nonOwners = append(nonOwners, newPod(fmt.Sprint("stranger", i), "cpu=1"))
			c.addPods(nonOwners[i], newPod(fmt.Sprint("owner", i), "cpu=1").of("web"))
			if i == count/2 {
				c.bound(newPod("owner0", ""))
				c.crash()
			}
		}
		takers := map[string]bool{}
		for i := range count {
			takers[c.reservationSays(fmt.Sprint("r", i), "Succeeded", "cpu=1 taken by [owner").CurrentOwners[0].Name] = true
		}
		for _, nonOwner := range nonOwners {
			c.refused(nonOwner)
		}
		if len(takers) != count {
			c.t.Errorf("%d Reservations were taken by %v", count, takers)
		}
	})
}

func TestReservationKeepsCPUsAndDevices(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addMachine(newNode("n", machineSize), fixture.GPU(0, 0, "a"), fixture.GPU(1, 1, "b"))
		c.start()
		kept := c.reserve(reservationFor("train", pinned("", "cpu=4 koordinator.sh/gpu=100")))
		if kept.ResourceStatus != `{"cpuset":"0-3"}` || !strings.Contains(kept.DeviceAllocated, `"id":"gpu-0"`) {
			c.t.Fatalf("it keeps %s and %s", kept.ResourceStatus, kept.DeviceAllocated)
		}
		c.crash()
		c.wantCPUs(c.place(pinned("other-node", "cpu=8")), "8-15")
		c.wantCPUs(c.place(pinned("same-node", "cpu=2")), "4-5")
		half, greedy := newPod("half", "koordinator.sh/gpu=50"), newPod("greedy", "koordinator.sh/gpu=100")
		c.wantAllocations(c.place(half), "n/gpu1")
		c.addPods(greedy)
		c.refused(greedy, "0 of 2 have that free")

		first, second := pinned("first", "cpu=2 koordinator.sh/gpu=50").of("train"),
			pinned("second", "cpu=2 koordinator.sh/gpu=50").of("train")
		c.wantCPUs(c.wantIn(c.place(first), "train"), "0-1")
		c.crash()
		bound := c.wantIn(c.place(second), "train")
		c.wantCPUs(bound, "2-3")
		if !strings.Contains(bound.Annotations[extension.AnnotationDeviceAllocated], `"id":"gpu-0"`) {
			c.t.Errorf("the second owner has %s, want gpu-0", bound.Annotations[extension.AnnotationDeviceAllocated])
		}
		c.deletePod(first)
		c.deletePod(second)
		c.reservationSays("train", "taken by []")
		c.refused(greedy)
		c.Must(c.reservations().Delete(c.ctx, "train", metav1.DeleteOptions{}))
		c.wantAllocations(c.bound(greedy), "n/gpu0")
	})
}

func TestReservationsExpireFailWithTheirNodeAndAreDeleted(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("a", "cpu=2"), newNode("b", "cpu=2"))
		s := c.start()
		brief, orphan := c.reserve(fixture.Reservation("brief", "cpu=2")), c.reserve(fixture.Reservation("orphan", "cpu=2"))
		c.putReservation(fixture.Reservation("huge", "cpu=3"))
		c.reservationSays("huge", "Pending", "Unschedulable: 0/2 nodes are available: 2 Insufficient cpu")
		waiting := newPod("waiting", "cpu=2")
		c.addPods(waiting)
		c.refused(waiting, "2 node(s) had their free room reserved")

		for _, name := range []string{"brief", "huge"} {
			c.editReservation(name, fmt.Sprintf(`{"spec":{"expires":%q}}`, time.Now().Add(2*time.Second).UTC().Format(time.RFC3339)))
		}
		c.Must(c.Client.CoreV1().Nodes().Delete(c.ctx, orphan.NodeName, metav1.DeleteOptions{}))
		c.crash()
		c.wantOn(c.bound(waiting), brief.NodeName)
		c.reservationSays("brief", "Failed", "Ready=False Expired: expired at")
		c.reservationSays("huge", "Failed", "Ready=False Expired")
		c.reservationSays("orphan", "Failed", "its node "+orphan.NodeName+" was deleted")
		if !c.crashes { // a killed scheduler loses the events that it had not sent
			c.event(newPod("brief", ""), "expired at")
		}

		s.kill()
		c.start(c.pluginArgs("Reservation", "{gcDurationSeconds: 1}"))
		c.Eventually("finished Reservations to be deleted", func() error {
			list, err := c.reservations().List(c.ctx, metav1.ListOptions{})
			if err == nil && len(list.Items) > 0 {
				return fmt.Errorf("%d are left", len(list.Items))
			}
			return err
		})
	})
}

func TestOwnersFindTheirReservationAmongManyNodesByOrderAndAffinity(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		// Only 100 of the nodes are scored for any one pod.
		for i := range 150 {
			c.addNodes(newNode(fmt.Sprint("n", i), "cpu=8").label("rack", fmt.Sprint(i)))
		}
		c.start()
		for i, order := range []string{"", "20", "10", "5", "1"} {
			r := fixture.Reservation(fmt.Sprint("r", i), "cpu=1")
			r.Spec.NodeName, r.Spec.Owners[0].LabelSelector.MatchLabels["app"] = fmt.Sprint("n", i*37), "web"
			r.Labels[extension.LabelReservationOrder] = order
			if order == "1" {
				r.Spec.Taints = []corev1.Taint{{Key: "spare", Effect: corev1.TaintEffectNoSchedule}}
			}
			c.reserve(r)
		}
		c.crash()
		owner := func(name string) *podBuilder { return newPod(name, "cpu=1").of("web") }
		insisting := func(name, affinity string) *podBuilder {
			return owner(name).annotate(extension.AnnotationReservationAffinity, affinity)
		}
		c.wantIn(c.place(owner("elsewhere").only("n1")), "")
		c.wantIn(c.place(owner("ignoring").label(extension.LabelReservationIgnored, "true").only("n111")), "")
		c.wantIn(c.place(insisting("by-node", `{"reservationSelector":{"rack":"37"}}`)), "r1")
		for _, want := range []string{"r3", "r2", "r0", ""} {
			c.wantIn(c.place(owner("next-"+want+"x")), want)
		}
		untolerating, foreign := insisting("untolerating", `{"name":"r4"}`), insisting("foreign", `{"name":"r4"}`).of("other")
		c.addPods(untolerating, foreign)
		c.refused(untolerating, "had no Reservation for the pod's reservation affinity")
		c.refused(foreign, "no Available Reservation lists it among its owners")
		c.wantIn(c.place(insisting("tolerating", `{"name":"r4","tolerations":[{"key":"spare","operator":"Exists"}]}`)), "r4")
		c.editReservation("r4", `{"spec":{"taints":null}}`)
		c.wantIn(c.bound(untolerating), "r4")
	})
}

func TestAnOwnerGetsInDespiteLoadPreemptorsAndAnotherScheduler(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("n", "cpu=16 memory=64Gi kubernetes.io/batch-cpu=1000"))
		c.report(fixture.Report("n", fresh(), "cpu=1"))
		c.start()
		c.reserve(fixture.Reservation("a", "cpu=4"))
		c.reserve(fixture.Reservation("b", "cpu=4"))
		c.reserve(fixture.Reservation("job", "kubernetes.io/batch-cpu=800"))
		c.putReservation(fixture.Reservation("hot", "cpu=4"))
		c.reservationSays("hot", "cpu usage would be 70 percent")
		c.Must(c.reservations().Delete(c.ctx, "hot", metav1.DeleteOptions{}))
		batch := newPod("batch", "kubernetes.io/batch-cpu=300")
		c.addPods(batch)
		c.refused(batch, "can have 200 while 800 is reserved")
		c.wantIn(c.place(newPod("job", "kubernetes.io/batch-cpu=800").of("job")), "job")

		c.addPods(newPod("from-another-scheduler", "cpu=10").priority(extension.PriorityProd).running("n"))
		c.report(fixture.Report("n", fresh(), "cpu=15"))
		c.crash()
		c.wantIn(c.place(newPod("owner", "cpu=4").of("a")), "a")
		c.Must(c.dynamic.Resource(slo.GroupVersion.WithResource("nodemetrics")).Delete(c.ctx, "n", metav1.DeleteOptions{}))
		preemptor := newPod("preemptor", "cpu=2").priority(extension.PriorityProd)
		c.addPods(preemptor)
		c.refused(preemptor, "had their free room reserved", "preemption: 0/1")
		c.wantLeft("n", "from-another-scheduler job owner")
	})
}

func TestAGangTakesItsReservationOnlyWhenAllOfItFits(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("reserved", "cpu=1"))
		c.start(c.pluginArgs("Coscheduling", "{enablePreemption: true}"))
		r := fixture.Reservation("job", "cpu=1")
		r.Spec.AllocateOnce = nil
		c.reserve(r)
		members, nonOwner := annotatedGang(2, "job", "cpu=1",
			func(p *podBuilder) { p.of("job").priority(extension.PriorityProd) }), newPod("stranger", "cpu=1")
		c.addPods(members...)
		c.refused(members[0])
		c.refused(members[1])
		c.addPods(nonOwner)
		c.refused(nonOwner)
		c.deletePod(nonOwner)
		c.reservationSays("job", "Available on reserved, cpu=0 taken by []")
		c.crash()

		c.addPods(newPod("victim", "cpu=1").running("full"))
		c.addNodes(newNode("full", "cpu=1"))
		c.bound(members[0])
		c.bound(members[1])
		c.reservationSays("job", "Succeeded on reserved, cpu=1 taken by [job")
	})
}

func TestAForgedAnnotationOrLabelGainsNoReservation(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=4"))
	s := c.start()
	c.reserve(fixture.Reservation("web", "cpu=3"))
	object, err := c.reservations().Get(c.ctx, "web", metav1.GetOptions{})
	c.Must(err)
	forged := func(name, requests string) *podBuilder {
		return newPod(name, requests).annotate(extension.AnnotationReservationAllocated,
			extension.ReservationAllocated{Name: "web", UID: object.GetUID()}.String())
	}

	c.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: author, namespace: default}, rules: [{apiGroups: [""], resources: [pods], verbs: [create]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: author, namespace: default},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: author}, subjects: [{kind: User, name: author}]}`)
	config, err := c.ConfigFor(controlplane.User{Name: "author"})
	c.Must(err)
	c.Eventually("the API server to refuse the forgery", func() error {
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default").Create(c.ctx,
			forged("direct", "cpu=1").running("n").Pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "may be written only by the scheduler") {
			return nil
		}
		return fmt.Errorf("it answered %v", err) //nolint:errorlint // it may be nil
	})

	// An administrator gets past that policy, as everyone does where it is not installed.
	large, ignoring := forged("large", "cpu=2"), newPod("ignoring", "cpu=2").label(extension.LabelReservationIgnored, "true")
	c.addPods(large, ignoring)
	c.refused(large, "had their free room reserved")
	c.refused(ignoring, "had their free room reserved")
	c.wantIn(c.place(forged("small", "cpu=1")), "")
	c.deletePod(large)

	s.kill()
	c.start(c.pluginArgs("Reservation", "{allowReservationIgnored: true}"))
	c.wantIn(c.bound(ignoring), "")
	c.reservationSays("web", "taken by []")
}

func TestAWrongReservationIsExplainedAndHarmsNoOther(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=4"))
	const head, owners = "{apiVersion: scheduling.koordinator.sh/v1alpha1, kind: Reservation, metadata: {name: " +
		"%s}, spec: {%s}}", "owners: [{object: {name: p}}], "
	for spec, want := range map[string]string{
		"template: {}":     "list the pods that may use it",
		owners + "ttl: 1d": "spec.ttl",
		owners + "expires: '2030-01-01t00:00:00z'": "spec.expires",
		owners + "preAllocation: true":             "is not supported",
	} {
		if err := controlplane.Apply(c.ctx, c.Config, fmt.Appendf(nil, head, "refused", spec)); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", spec, err, want)
		}
	}
	wrong := []struct{ template, want string }{
		{"{spec: {containers: [{resources: {requests: {cpu: lots}}}]}}", `requests[cpu]: it is written as "lots"`},
		{"{spec: {containers: [{resources: {requsts: {cpu: 1}}}]}}", `unknown field "spec.containers[0].resources.requsts"`},
		{"{spec: {containers: [{name: a}], schedulerName: default-scheduler}}", "write koord-scheduler"},
	}
	for i, w := range wrong {
		c.Apply(fmt.Sprintf(head, fmt.Sprint("wrong", i), owners+"template: "+w.template))
	}
	c.start()
	for i, w := range wrong {
		c.reservationSays(fmt.Sprint("wrong", i), "Pending", "Scheduled=False Invalid", w.want)
	}

	c.reserve(fixture.Reservation("web", "cpu=3"))
	grown, err := json.Marshal(fixture.Reservation("web", "cpu=4"))
	c.Must(err)
	c.editReservation("web", string(grown))
	c.reservationSays("web", "Available", "the requests and node of a placed Reservation cannot change")
	c.editReservation("web", `{"spec":{"owners":[{"labelSelector":{"matchExpressions":[{"key":"app","operator":"Like"}]}}]}}`)
	c.reservationSays("web", "Available", "an edit is not in force: spec.owners[0].labelSelector")
	c.wantIn(c.place(newPod("owner", "cpu=3").of("web")), "web")
}
