package v1alpha1

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestWithDefaultsChangesOnlyWhatIsSet(t *testing.T) {
	var spec NodeSLOSpec
	if err := json.Unmarshal([]byte(`{
		"resourceUsedThresholdWithBE": {"enable": true, "cpuSuppressThresholdPercent": 0, "memoryEvictThresholdPercent": 80},
		"resourceQOSStrategy": {"beClass": {"memoryQOS": {"wmarkRatio": 0}, "networkQOS": {"egressLimit": "50M", "ingressLimit": 0}}},
		"systemStrategy": {"totalNetworkBandwidth": "1G"}}`), &spec); err != nil {
		t.Fatal(err)
	}
	before := spec.DeepCopy()

	want := (*NodeSLOSpec)(nil).WithDefaults()
	*want.ResourceUsedThresholdWithBE.Enable = true
	*want.ResourceUsedThresholdWithBE.CPUSuppressThresholdPercent = 0
	*want.ResourceUsedThresholdWithBE.MemoryEvictThresholdPercent = 80
	*want.ResourceUsedThresholdWithBE.MemoryEvictLowerPercent = 78
	*want.ResourceQOSStrategy.BEClass.CPUQOS.Enable = true // it comes with the threshold
	*want.ResourceQOSStrategy.BEClass.MemoryQOS.WmarkRatio = 0
	*want.ResourceQOSStrategy.BEClass.NetworkQOS.EgressLimit = intstr.FromString("50M")
	*want.ResourceQOSStrategy.BEClass.NetworkQOS.IngressLimit = intstr.FromInt32(0)
	*want.SystemStrategy.TotalNetworkBandwidth = resource.MustParse("1G")

	got := spec.WithDefaults()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	*got.ResourceUsedThresholdWithBE.Enable = false
	if diff := cmp.Diff(before, &spec); diff != "" {
		t.Errorf("the result shares memory with the spec: %s", diff)
	}
}

func TestHostApplicationCgroup(t *testing.T) {
	for text, want := range map[string]string{
		`{"name":"a","qos":"LS"}`: "CgroupRoot host-latency-sensitive/a",
		`{"name":"a","qos":"BE"}`: "CgroupRoot host-best-effort/a",
		`{"name":"a","cgroupPath":{"base":"KubepodsBesteffort","relativePath":"hadoop-yarn/"}}`: "KubepodsBesteffort hadoop-yarn",
		`{"name":"a","cgroupPath":{"parentDir":"/x/","relativePath":"y..z"}}`:                   "CgroupRoot x/y..z",
		`{"name":"a","cgroupPath":{"parentDir":"x","relativePath":"../../etc"}}`:                "could leave the cgroup root",
		`{"name":"a","cgroupPath":{"base":"Kubepods","relativePath":"./"}}`:                     "not the base itself",
		`{"name":"a","cgroupPath":{"base":"Root","relativePath":"x"}}`:                          "cgroupPath.base: Unsupported",
		`{"name":"../a"}`: "name: Invalid",
		`{"name":"a","systemdUnit":"../x.service"}`:              "such as redis.service",
		`{"name":"a","systemdUnit":"-.slice"}`:                   "such as redis.service",
		`{"name":"a","systemdUnit":"x.service","cgroupPath":{}}`: "either systemdUnit or cgroupPath",
		`{"name":"a","resources":{"cpu":"-1"}}`:                  "must not be negative",
	} {
		var app HostApplicationSpec
		if err := json.Unmarshal([]byte(text), &app); err != nil {
			t.Fatal(err)
		}
		base, dir, err := app.Cgroup()
		if got := string(base) + " " + dir; got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}
