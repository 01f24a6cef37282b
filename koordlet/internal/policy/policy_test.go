package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/topology/topologytest"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/inventory/inventorytest"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Each pod has one container, named c.
const (
	batchPod = `{metadata: {labels: {$qos: BE}},
		spec: {containers: [{name: c, resources: {requests: {$cpu: 500}, limits: {$cpu: 1k, $memory: 64Mi}}}]}}`
	serviceSpec = `spec: {containers: [{name: c, resources: {requests: {cpu: 500m, memory: 32Mi}, limits: {cpu: 1, memory: 96Mi}}}]}`
	servicePod  = `{` + serviceSpec + `}`
	resizingPod = `{` + serviceSpec + `, status: {conditions: [{type: PodResizeInProgress, status: "True"}]}}`
	lsePod      = `{metadata: {labels: {$qos: LSE}, annotations: {$status: '{"cpuset":"6-7"}'}},
		spec: {containers: [{name: c, resources: {limits: {cpu: 2, memory: 64Mi}}}]}}`
)

// values is a decision's settings by key. In a key, a pod's cgroup is written as its name.
type values = map[string]string

// policyCase is one decision on a node with 8 CPUs and cgroup v2.
type policyCase struct {
	name string
	// slo, node and pods are YAML; pods are by name.
	slo, node string
	pods      map[string]string
	kernel    setting.KernelFeatures
	staticCPU bool
	// applied is the controls that earlier reconciles have set.
	applied []setting.Control
	// samples are decided on in turn, a second apart. The last decision is checked.
	samples []*sample.Sample

	want values
	// wantConditions has "Type/Reason", and wantWarnings "pod/Reason".
	wantConditions, wantWarnings []string
}

func runCases(t *testing.T, newPolicy func() Policy, cases []policyCase) {
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			tree := nodetest.Fixture(t, cgroup.V2)
			var pods []*corev1.Pod
			var names []string
			for name, text := range test.pods {
				pod := nodetest.Pod(t, name, text)
				tree.Start(pod)
				pods, names = append(pods, pod), append(names, string(nodetest.CgroupOf(pod)), name)
			}
			machine := inventory.Machine{Topology: topologytest.New(2, 2, 2)}
			machine.CPUState.Static = test.staticCPU
			node, spec := nodetest.Decode[corev1.Node](t, test.node), nodetest.Decode[slo.NodeSLOSpec](t, test.slo)
			in := Input{
				Now: time.Unix(1e9, 0), Snapshot: inventorytest.Snapshot(tree.Mount, machine, node, spec, pods), Kernel: test.kernel,
				Applied: func(key setting.Key) bool { return slices.Contains(test.applied, key.Control) },
			}

			decide := newPolicy()
			decision := decide(in)
			for _, s := range test.samples {
				in.Now, in.Sample = in.Now.Add(time.Second), s
				s.At = in.Now
				decision = decide(in)
			}

			got := values{}
			for _, s := range decision.Settings {
				got[strings.NewReplacer(names...).Replace(s.String())] = s.Value
			}
			var conditions, warnings []string
			for _, c := range decision.Conditions {
				conditions = append(conditions, c.Type+"/"+c.Reason)
			}
			for _, w := range decision.Warnings {
				warnings = append(warnings, w.Pod.Name+"/"+w.Reason)
			}
			if diff := cmp.Diff(test.want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("settings (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(test.wantConditions, conditions); diff != "" {
				t.Errorf("conditions (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(test.wantWarnings, slices.Compact(warnings)); diff != "" {
				t.Errorf("warnings (-want +got):\n%s", diff)
			}
		})
	}
}

func stateless(policy Policy) func() Policy { return func() Policy { return policy } }

// annotated returns servicePod with one annotation.
func annotated(key, value string) string {
	return `{metadata: {annotations: {` + key + `: '` + value + `'}}, ` + serviceSpec + `}`
}

// measured returns a sample in which the node uses some cores, and the container of pod web has some usage.
func measured(cores float64, container sample.Usage) *sample.Sample {
	return &sample.Sample{
		Node: sample.Usage{CPU: &sample.CPU{Cores: cores}},
		Pods: []sample.Pod{{UID: "web", Containers: []sample.Container{{Name: "c", ID: "c", Usage: container}}}},
	}
}

func TestResources(t *testing.T) {
	runCases(t, stateless(Resources), []policyCase{
		{name: "a pod that opted into nothing is not touched", pods: values{"web": servicePod}},
		{
			name: "batch resources become limits, and shares for the container alone", pods: values{"job": batchPod},
			want: values{
				"cpu.quota of job": "100000", "memory.limit of job": "67108864",
				"cpu.shares of job/c": "512", "cpu.quota of job/c": "100000", "memory.limit of job/c": "67108864",
			},
		},
		{
			name: "an LSE pod has its CPUs to itself, without a quota", pods: values{"db": lsePod, "web": servicePod},
			want: values{
				"cpuset.cpus of db/c": "6-7", "cpuset.cpus of db/sandbox": "6-7", "cpu.quota of db": "max", "cpu.quota of db/c": "max",
				"cpuset.cpus of web/c": "0-5", "cpuset.cpus of web/sandbox": "0-5",
				"mark cpuset.cpus of db": "yes", "mark cpu.quota of db": "yes", "mark cpuset.cpus of web": "yes",
			},
		},
		{
			name: "the static CPU manager keeps its cpusets", pods: values{"db": lsePod}, staticCPU: true,
			wantConditions: []string{"CPUSets/KubeletStaticPolicy"}, wantWarnings: []string{"db/AllocationRefused"},
		},
		{
			name: "what was once set stays pinned to the kubelet's value", pods: values{"web": servicePod},
			applied: []setting.Control{setting.JournalOnly},
			want: values{
				"cpuset.cpus of web/c": "0-7", "cpuset.cpus of web/sandbox": "0-7", "mark cpuset.cpus of web": "yes",
				"cpuset.mems of web/c": "0-1", "cpuset.mems of web/sandbox": "0-1", "mark cpuset.mems of web": "yes",
				"cpu.quota of web/c": "100000", "mark cpu.quota of web": "yes",
			},
		},
		{
			name: "a malformed annotation", pods: values{"web": annotated("$status", "{")},
			wantWarnings: []string{"web/InvalidAnnotation"},
		},
	})
}

func TestHostApplications(t *testing.T) {
	runCases(t, stateless(HostApplications), []policyCase{
		{
			name: "an application stays off exclusive CPUs", pods: values{"db": lsePod},
			slo:  `hostApplications: [{name: app, qos: LS, cgroupPath: {relativePath: app}}]`,
			want: values{"mark application of /app": "yes", "cpuset.cpus of /app": "0-5"},
		},
		{
			name: "a unit that is not running", slo: `hostApplications: [{name: app, qos: LS, systemdUnit: app.service}]`,
			wantConditions: []string{"HostApplications/NotRunning"},
		},
	})
}

func TestGroupIdentity(t *testing.T) {
	const enabled = `resourceQOSStrategy: {lsClass: {cpuQOS: {enable: true}}, beClass: {cpuQOS: {enable: true}}}`
	both := values{"job": batchPod, "web": servicePod}
	runCases(t, stateless(GroupIdentity), []policyCase{
		{name: "off by default", pods: both},
		{
			name: "a mainline kernel makes batch containers idle", slo: enabled, pods: both,
			want: values{"cpu.idle of job/c": "1"}, wantConditions: []string{"GroupIdentity/CPUIdle"},
		},
		{
			name: "but not under the static CPU manager", slo: enabled, pods: both, staticCPU: true,
			wantConditions: []string{"GroupIdentity/Partial"},
		},
		{
			name: "an Anolis kernel ranks classes and pods", slo: enabled, pods: both, kernel: setting.KernelFeatures{GroupIdentity: true},
			want: values{
				"cpu.bvt_warp_ns of /kubepods/besteffort": "-1", "cpu.bvt_warp_ns of job": "-1",
				"cpu.bvt_warp_ns of /kubepods/burstable": "2", "cpu.bvt_warp_ns of web": "2",
				"sysctl kernel/sched_group_identity_enabled": "1",
			},
		},
	})
}

func TestCoreScheduling(t *testing.T) {
	const classes = `lsClass: {cpuQOS: {enable: true}}, beClass: {cpuQOS: {enable: true}}`
	both := values{"job": batchPod, "web": servicePod}
	runCases(t, stateless(CoreScheduling), []policyCase{
		{name: "off unless it is the CPU policy", slo: `resourceQOSStrategy: {` + classes + `}`, pods: both},
		{
			name: "batch and services get different groups", pods: both,
			slo: `resourceQOSStrategy: {policies: {cpuPolicy: coreSched}, ` + classes + `}`,
			want: values{
				"core_sched of job/c": "batch/", "core_sched of job/sandbox": "batch/",
				"core_sched of web/c": "service/", "core_sched of web/sandbox": "service/",
			},
		},
	})
}

func TestKernelBurst(t *testing.T) {
	const enabled = `cpuBurstStrategy: {policy: cpuBurstOnly}`
	runCases(t, stateless(KernelBurst), []policyCase{
		{name: "off by default", pods: values{"web": servicePod}},
		{
			name: "a burst is at most the quota", slo: enabled, pods: values{"web": servicePod},
			want: values{"cpu.burst of web": "100000", "cpu.burst of web/c": "100000"},
		},
		{
			name: "a smaller percentage", slo: `cpuBurstStrategy: {policy: auto, cpuBurstPercent: 30}`,
			pods: values{"web": servicePod},
			want: values{"cpu.burst of web": "30000", "cpu.burst of web/c": "30000"},
		},
		{
			name: "none for batch, LSE or during a resize", slo: enabled,
			pods: values{"job": batchPod, "db": lsePod, "web": resizingPod},
		},
	})
}

func TestQuotaBurst(t *testing.T) {
	const enabled = `cpuBurstStrategy: {policy: cfsQuotaBurstOnly}`
	web := values{"web": servicePod}
	// run returns a sample for each of the node's usages, in which the container is throttled.
	run := func(cores ...float64) (samples []*sample.Sample) {
		for _, used := range cores {
			samples = append(samples, measured(used, sample.Usage{Throttling: &sample.Throttling{Ratio: 0.5}}))
		}
		return samples
	}
	quotas := func(value string) values { return values{"cpu.quota of web": value, "cpu.quota of web/c": value} }
	runCases(t, QuotaBurst, []policyCase{
		{name: "a container that is not throttled", slo: enabled, pods: web, samples: []*sample.Sample{measured(1, sample.Usage{})}},
		{name: "a throttled one gains 20% a sample", slo: enabled, pods: web, samples: run(1, 1), want: quotas("144000")},
		{name: "up to three times its limit", slo: enabled, pods: web, samples: run(1, 1, 1, 1, 1, 1, 1, 1), want: quotas("300000")},
		{name: "not while the pool is overloaded", slo: enabled, pods: web, samples: run(7, 7)},
		{name: "and it loses that once the pool is", slo: enabled, pods: web, samples: run(3, 3, 8, 8, 8)},
	})
}

func TestMemoryQoS(t *testing.T) {
	const throttling = `resourceQOSStrategy: {lsClass: {memoryQOS: {enable: true, throttlingPercent: 50}}}`
	web, high := values{"web": servicePod}, values{"memory.high of web/c": "67108864"}
	using := func(mebibytes int64) []*sample.Sample {
		return []*sample.Sample{measured(1, sample.Usage{Memory: &sample.Memory{WithoutCache: mebibytes << 20}})}
	}
	applied, noWatermarks := []setting.Control{setting.MemoryHigh}, []string{"MemoryWatermarks/Unsupported"}
	runCases(t, stateless(MemoryQoS), []policyCase{
		{name: "off by default", pods: web},
		{
			name: "memory.min adds up in the ancestors", pods: values{"one": servicePod, "two": servicePod},
			slo: `resourceQOSStrategy: {lsClass: {memoryQOS: {enable: true, minLimitPercent: 50}}}`,
			want: values{
				"memory.min of one/c": "16777216", "memory.min of one": "16777216",
				"memory.min of two/c": "16777216", "memory.min of two": "16777216",
				"memory.min of /kubepods/burstable": "33554432", "memory.min of /kubepods": "33554432",
			},
			wantConditions: noWatermarks,
		},
		{
			name: "memory.high is between request and limit", slo: throttling, pods: web,
			samples: using(10), want: high, wantConditions: noWatermarks,
		},
		{name: "it needs a sample", slo: throttling, pods: web, wantConditions: noWatermarks},
		{name: "it is not set at 80%", slo: throttling, pods: web, samples: using(51), wantConditions: noWatermarks},
		{
			name: "it stays at 80%", slo: throttling, pods: web, samples: using(51),
			applied: applied, want: high, wantConditions: noWatermarks,
		},
		{name: "it is removed at 90%", slo: throttling, pods: web, samples: using(58), applied: applied, wantConditions: noWatermarks},
	})
}

func TestOOMOrder(t *testing.T) {
	const enabled = `resourceQOSStrategy: {lsClass: {memoryQOS: {enable: true, priorityEnable: 1, priority: 4}}}`
	pods := values{"job": batchPod, "web": servicePod, "db": lsePod}
	runCases(t, stateless(OOMOrder), []policyCase{
		{name: "off by default", pods: pods},
		{
			name: "a mainline kernel gets scores, except for Guaranteed pods", slo: enabled, pods: pods,
			want: values{"oom_score_adj of job/c": "1000", "oom_score_adj of web/c": "300"},
		},
		{
			name: "an Anolis kernel gets priorities", slo: enabled, pods: pods, kernel: setting.KernelFeatures{OOMPriority: true},
			want: values{"memory use_priority_oom of web": "1", "memory priority of web": "4"},
		},
	})
}

func TestCacheAllocation(t *testing.T) {
	both := values{"job": batchPod, "web": servicePod}
	runCases(t, stateless(CacheAllocation), []policyCase{
		{name: "off by default", pods: both},
		{
			name: "only the enabled class gets a group", pods: both,
			slo:  `resourceQOSStrategy: {beClass: {resctrlQOS: {enable: true, catRangeEndPercent: 25, mbaPercent: 40}}}`,
			want: values{"resctrl.schemata BE": "0 25 40", "resctrl.tasks of job/c": "BE", "resctrl.tasks of job/sandbox": "BE"},
		},
	})
}

func TestDiskQoS(t *testing.T) {
	const limited = `resourceQOSStrategy: {beClass: {blkioQOS: {enable: true, blocks: [{name: /dev/sda, ioCfg: {readBPS: 1000}}]}}}`
	jobs, v2 := values{"one": batchPod, "two": batchPod}, setting.KernelFeatures{HierarchicalIOLimits: true}
	runCases(t, stateless(DiskQoS), []policyCase{
		{
			name: "cgroup v2 limits the class as a whole", slo: limited, pods: jobs, kernel: v2,
			want: values{"io.rbps device:/dev/sda of /kubepods/besteffort": "1000"},
		},
		{
			name: "unless besteffort has a pod that is not batch", slo: limited, kernel: v2,
			pods: values{"one": batchPod, "two": batchPod, "plain": `{}`},
			want: values{"io.rbps device:/dev/sda of one": "500", "io.rbps device:/dev/sda of two": "500"},
		},
		{
			name: "cgroup v1 splits the limit among the containers", slo: limited, pods: jobs,
			want: values{"io.rbps device:/dev/sda of one/c": "500", "io.rbps device:/dev/sda of two/c": "500"},
		},
	})
}

// summarizedNetworkQoS replaces each tree, which is too long to compare, by the ceiling of each class that has pods.
func summarizedNetworkQoS() Policy {
	decide := NetworkQoS()
	return func(in Input) Decision {
		d := decide(in)
		d.Settings = slices.Clone(d.Settings)
		for i, s := range d.Settings {
			if s.Control != setting.NetTree {
				continue
			}
			tree, _ := setting.ParseTree(s.Value)
			d.Settings[i].Value = ""
			for _, class := range tree {
				for _, address := range class.Addresses {
					d.Settings[i].Value += address.String() + " up to " + setting.Number(class.Ceiling)
				}
			}
		}
		return d
	}
}

func TestNetworkQoS(t *testing.T) {
	const (
		limited = `resourceQOSStrategy: {beClass: {networkQOS: {enable: true, egressLimit: 50}}}`
		job     = `{metadata: {labels: {$qos: BE}}, status: {podIPs: [{ip: 10.0.0.1}]}}`
		web     = `{status: {podIPs: [{ip: 10.0.0.2}]}}`
	)
	shaped := func(egress, ingress string) values {
		return values{
			"net.tree egress": "10.0.0.1 up to " + egress, "net.member egress of job": "yes",
			"net.tree ingress": "10.0.0.1 up to " + ingress, "net.member ingress of job": "yes",
		}
	}
	both := values{"job": job, "web": web}
	runCases(t, summarizedNetworkQoS, []policyCase{
		{name: "off by default", pods: both},
		{
			name: "a percentage of the link's speed, for the enabled class alone", slo: limited, pods: both,
			samples: []*sample.Sample{{Links: []sample.Link{{Traffic: sample.Traffic{SpeedBits: 8e6}}}}},
			want:    shaped("500000", "1000000"),
		},
		{
			name: "a percentage of an unknown speed", slo: limited, pods: both,
			want: shaped("50000000000", "50000000000"), wantConditions: []string{"NetworkQoS/Invalid"},
		},
	})
}

func TestSystem(t *testing.T) {
	const node = `status: {capacity: {memory: 10000Mi}}`
	runCases(t, stateless(System), []policyCase{
		{name: "nothing by default", node: node},
		{
			name: "sysctls and scheduler features", node: node,
			slo: `systemStrategy: {minFreeKbytesFactor: 100, watermarkScaleFactor: 150, schedFeatures: {SIS_UTIL: false}}`,
			want: values{
				"sysctl vm/min_free_kbytes": "102400", "sysctl vm/watermark_scale_factor": "150", "sched_feature SIS_UTIL": "false",
			},
		},
		{
			name: "too little free memory", node: node, slo: `systemStrategy: {minFreeKbytesFactor: 1}`,
			wantConditions: []string{"SystemSettings/Invalid"},
		},
	})
}
