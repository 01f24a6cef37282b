package apitest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

// addMachine adds a node with CPUs 0-7 and 8-15 on two NUMA nodes, siblings adjacent, and any devices.
func (c *cluster) addMachine(node *nodeBuilder, devices ...scheduling.DeviceInfo) {
	c.t.Helper()
	c.addNodes(node)
	c.putTopology(fixture.Topology(node.Name, fixture.CPUs(2, 4, 2), "memory=32Gi"))
	if len(devices) > 0 {
		c.putDevices(node.Name, devices...)
	}
}

func (c *cluster) putTopology(topology *nrt.NodeResourceTopology) {
	c.t.Helper()
	c.put(nrt.SchemeGroupVersion.WithResource("noderesourcetopologies"), topology)
}

func (c *cluster) putDevices(node string, devices ...scheduling.DeviceInfo) {
	c.t.Helper()
	c.put(scheduling.GroupVersion.WithResource("devices"), fixture.Devices(node, devices...))
}

const machineSize = "cpu=16 memory=64Gi"

func pinned(name, requests string) *podBuilder {
	return newPod(name, requests).qos(extension.QoSLSR).priority(extension.PriorityProd)
}

// owning makes a pod that already runs on these CPUs.
func (p *podBuilder) owning(node, cpus string) *podBuilder {
	return p.running(node).annotate(extension.AnnotationResourceStatus, `{"cpuset":"`+cpus+`"}`)
}

func (c *cluster) wantAnnotation(pod *corev1.Pod, key, want string) {
	c.t.Helper()
	if got := pod.Annotations[key]; got != want {
		c.t.Errorf("%s has %s %q, want %q", pod.Name, key, got, want)
	}
}

func (c *cluster) wantCPUs(pod *corev1.Pod, cpus string) {
	c.t.Helper()
	c.wantAnnotation(pod, extension.AnnotationResourceStatus, `{"cpuset":"`+cpus+`"}`)
}

// allocations names everything that a pod was given: "node/cpu3", "node/gpu0".
func (c *cluster) allocations(pod *corev1.Pod) (given []string) {
	status, err := extension.ReadResourceStatus(pod.Annotations)
	c.Must(err)
	devices, err := extension.ReadDeviceAllocations(pod.Annotations)
	c.Must(err)
	if status != nil {
		for _, cpu := range status.CPUSet.List() {
			given = append(given, fmt.Sprint(pod.Spec.NodeName, "/cpu", cpu))
		}
	}
	if devices != nil {
		for _, gpu := range devices.GPU {
			given = append(given, fmt.Sprint(pod.Spec.NodeName, "/gpu", gpu.Minor))
		}
		for _, nic := range devices.RDMA {
			given = append(given, fmt.Sprint(pod.Spec.NodeName, "/rdma", nic.Minor))
		}
	}
	return given
}

func (c *cluster) wantAllocations(pod *corev1.Pod, want string) {
	c.t.Helper()
	if got := strings.Join(c.allocations(pod), " "); got != want {
		c.t.Errorf("%s has %q, want %q", pod.Name, got, want)
	}
}

func TestCPUSets(t *testing.T) {
	c := newCluster(t)
	for _, node := range []*nodeBuilder{
		newNode("full", machineSize), newNode("spread", machineSize),
		newNode("single", machineSize).label(extension.LabelNUMATopologyPolicy, "SingleNUMANode"),
		newNode("amplified", "cpu=24 memory=64Gi").annotate(extension.AnnotationAmplificationRatio, `{"cpu":1.5}`),
	} {
		c.addMachine(node)
		c.addPods(pinned("first-"+node.Name, "cpu=2").owning(node.Name, "0-1"))
	}
	c.addPods(newPod("shared", "cpu=10 memory=16Gi").priority(extension.PriorityProd).running("amplified"))
	c.addNodes(newNode("static", machineSize), newNode("late", machineSize))
	static := fixture.Topology("static", fixture.CPUs(2, 4, 2), "")
	static.Annotations[extension.AnnotationCPUManagerPolicy] = `{"policy":"static","reservedCPUs":"0"}`
	c.putTopology(static)
	c.start()

	full := c.place(pinned("full", "cpu=4 memory=8Gi").only("full"))
	c.wantCPUs(full, "8-11")
	c.wantAnnotation(full, extension.AnnotationResourceSpec, `{"preferredCPUBindPolicy":"FullPCPUs"}`)
	c.wantCPUs(c.place(pinned("spread",
		"cpu=4").only("spread").annotate(extension.AnnotationResourceSpec, `{"preferredCPUBindPolicy":"Spread"}`)), "8,10,12,14")
	c.wantAnnotation(c.place(pinned("single", "cpu=4 memory=8Gi").only("single")), extension.AnnotationResourceStatus,
		`{"cpuset":"8-11","numaNodeResources":[{"node":1,"resources":{"cpu":"4","memory":"8Gi"}}]}`)
	c.wantAnnotation(c.place(newPod("ordinary", "cpu=5").only("single")), extension.AnnotationResourceStatus,
		`{"numaNodeResources":[{"node":0,"resources":{"cpu":"5"}}]}`)

	copied := newPod("copied", "cpu=1").only("full").annotate(extension.AnnotationResourceStatus, `{"cpuset":"0-1"}`)
	c.wantAnnotation(c.place(copied), extension.AnnotationResourceStatus, "")

	yielded := pinned("yielded", "cpu=2 memory=1Gi").guaranteed().only("static")
	c.wantAnnotation(c.place(yielded), extension.AnnotationResourceStatus, "")
	c.event(yielded, "The static CPU manager of static chooses")

	dear, odd, early := pinned("dear", "cpu=8").only("amplified"), pinned("odd", "cpu=1500m"), pinned("early", "cpu=2").only("late")
	c.addPods(dear, odd, early)
	c.refused(dear, "Insufficient amplified cpu", "costs 12000m at ratio 1.5 and 11000m is free")
	c.refused(odd, "1500m is not a whole number")
	c.refused(early, "no NodeResourceTopology")
	c.wantCPUs(c.place(pinned("cheap", "cpu=4 memory=8Gi").only("amplified")), "8-11")
	c.putTopology(fixture.Topology("late", fixture.CPUs(1, 8, 2), ""))
	c.wantCPUs(c.bound(early), "0-1")
}

func TestAV1beta2ConfigurationLoadsAndPacks(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("n", machineSize))
	c.addPods(pinned("first", "cpu=2").owning("n", "0-1"))
	const strategy = `{type: MostAllocated, resources: [{name: cpu, weight: 1}, {name: memory, weight: 1},
    {name: kubernetes.io/batch-cpu, weight: 1}, {name: kubernetes.io/batch-memory, weight: 1}]}`
	s := c.start(c.config(strings.Replace(configHead, "v1", "v1beta2", 1) +
		"profiles: [{pluginConfig: [{name: NodeNUMAResource, args: " +
		"{scoringStrategy: " + strategy + ", numaScoringStrategy: " + strategy + "}}]}]"))
	c.wantCPUs(c.place(pinned("packed", "cpu=4")), "2-5")
	if !strings.Contains(s.log(), "v1beta2 is no longer part of Kubernetes") {
		t.Error("the log has no notice")
	}
}

func TestDevices(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("shared", machineSize), fixture.GPU(0, 0, ""), fixture.GPU(1, 0, ""))
	sick := fixture.GPU(2, 1, "c")
	sick.Health = false
	joint := []scheduling.DeviceInfo{fixture.GPU(0, 0, "a"), fixture.GPU(1, 1, "b"), fixture.NIC(0, 1, "b"), fixture.NIC(1, 1, "c"), sick}
	c.addMachine(newNode("joint", machineSize+" nvidia.com/gpu=3").label(extension.LabelNUMATopologyPolicy, "SingleNUMANode"), joint...)
	c.addMachine(newNode("plugin", machineSize+" nvidia.com/gpu=2"), fixture.GPU(0, 0, ""), fixture.GPU(1, 0, ""))
	c.addMachine(newNode("lending", machineSize+" nvidia.com/gpu=2"), fixture.GPU(0, 0, ""), fixture.GPU(1, 0, ""))
	c.addPods(newPod("foreign", "nvidia.com/gpu=1").running("plugin"))
	c.start()

	c.wantAllocations(c.place(newPod("half", "koordinator.sh/gpu=50").only("shared")), "shared/gpu0")
	c.wantAnnotation(c.place(newPod("quarter", "koordinator.sh/gpu=25").only("shared")), extension.AnnotationDeviceAllocated,
		`{"gpu":[{"minor":1,"id":"gpu-1","resources":{"koordinator.sh/gpu-core":"25","koordinator.sh/gpu-memory":"4Gi","koordinator.sh/gpu-memory-ratio":"25"}}]}`)

	const pair = "cpu=2 nvidia.com/gpu=1 koordinator.sh/rdma=100"
	c.wantAllocations(c.place(pinned("first", pair)), "joint/cpu8 joint/cpu9 joint/gpu1 joint/rdma0")
	second := pinned("second", pair)
	c.addPods(second)
	c.refused(second, "under SingleNUMANode it needs cpu=2 gpu=1 rdma=1; NUMA node 0 has cpu=8 gpu=1 rdma=0; "+
		"NUMA node 1 has cpu=6 gpu=0 rdma=1")
	joint[4].Health = true
	c.putDevices("joint", joint...)
	c.wantAllocations(c.bound(second), "joint/cpu10 joint/cpu11 joint/gpu2 joint/rdma1")

	// The device plugin has chosen a card for another scheduler's pod, so it must choose the next one too.
	share := newPod("share", "koordinator.sh/gpu=50").only("plugin")
	c.addPods(share)
	c.refused(share, "not known which cards are free")
	c.wantAnnotation(c.place(newPod("card", "nvidia.com/gpu=1").only("plugin")), extension.AnnotationDeviceAllocated, "")

	// Batch's whole cards are left to the device plugin, which keeps no service from the node: one that needs a share preempts.
	batch := newPod("batch", "nvidia.com/gpu=1").priority(extension.PriorityBatch).only("lending")
	c.wantAnnotation(c.place(batch), extension.AnnotationDeviceAllocated, "")
	c.wantAllocations(c.place(newPod("service", "koordinator.sh/gpu=50").only("lending")), "lending/gpu0")
}

// refuseBindings has the API server refuse to bind the pod "doomed" until the returned function is called.
func (c *cluster) refuseBindings() (allow func()) {
	c.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-bindings}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding]}]}
  validations: [{expression: "request.name != 'doomed'", message: not this one}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-bindings}
spec: {policyName: no-bindings, validationActions: [Deny]}`)
	c.Eventually("the policy to be in force", func() error {
		probe := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "doomed"}, Target: corev1.ObjectReference{Name: "n"}}
		if err := c.Client.CoreV1().Pods("default").Bind(c.ctx, probe,
			metav1.CreateOptions{}); !strings.Contains(fmt.Sprint(err), "not this one") {
			return fmt.Errorf("a binding gave %w", err)
		}
		return nil
	})
	return func() {
		c.Must(c.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(c.ctx, "no-bindings", metav1.DeleteOptions{}))
	}
}

func TestAFailedBindGivesEverythingBack(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("n", machineSize), fixture.GPU(0, 0, "a"))
	defer c.refuseBindings()()
	c.start()
	doomed := pinned("doomed", "cpu=14 koordinator.sh/gpu=100")
	c.addPods(doomed)
	c.refused(doomed, "not this one")
	if given := c.allocations(c.place(pinned("next", "cpu=14 koordinator.sh/gpu=100"))); len(given) != 15 {
		t.Errorf("the next pod has %v", given)
	}
	for _, pod := range c.pods() {
		if pod.Name == doomed.Name && len(pod.Annotations) > 0 {
			t.Errorf("the unbound pod has %v", pod.Annotations)
		}
	}
}

func TestKilledInMidBurstNothingIsGivenTwice(t *testing.T) {
	c := newCluster(t)
	const nodes, perNode = 10, 6
	for i := range nodes {
		var devices []scheduling.DeviceInfo
		for minor := range perNode {
			devices = append(devices, fixture.GPU(minor, minor%2, fmt.Sprint(minor)))
		}
		c.addMachine(newNode(fmt.Sprint("n", i), machineSize), devices...)
	}
	for i := range nodes * perNode {
		c.addPods(pinned(fmt.Sprint("p", i), "cpu=2 koordinator.sh/gpu=100"))
	}
	// The rate limit keeps many allocations assumed and not yet bound at each kill.
	lease := []string{"--leader-elect=true", "--leader-elect-lease-duration=2s", "--leader-elect-renew-deadline=1900ms",
		"--leader-elect-retry-period=200ms"}
	slow := []string{"--kube-api-qps=20", "--kube-api-burst=25"}
	awaitBound := func(count int, s *scheduler) {
		c.Eventually(fmt.Sprint(count, " pods to be bound"), func() error {
			s.keepAlive()
			list, err := c.Client.CoreV1().Pods("").List(c.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
			if err == nil && len(list.Items) < count {
				return fmt.Errorf("%d are", len(list.Items))
			}
			return err
		})
	}
	first := c.start(slow...)
	awaitBound(5, first)
	first.kill()
	leader := c.start(slices.Concat(slow, lease)...)
	awaitBound(30, leader)
	standby := c.start(lease...)
	leader.kill()
	awaitBound(nodes*perNode, standby)
	standby.kill()
	_ = c.Client.CoordinationV1().Leases("koordinator-system").Delete(c.ctx, "koord-scheduler", metav1.DeleteOptions{})

	owners := map[string]string{}
	for _, pod := range c.pods() {
		given := c.allocations(&pod)
		if len(given) != 3 {
			t.Errorf("%s has %v, want two CPUs and a GPU", pod.Name, given)
		}
		for _, thing := range given {
			if other := owners[thing]; other != "" {
				t.Errorf("%s and %s both have %s", other, pod.Name, thing)
			}
			owners[thing] = pod.Name
		}
	}
}
