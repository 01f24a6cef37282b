// Package apis_test holds every annotation's reader to the same rules.
package apis_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/internal/annotation"
	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/sloconfig"
)

type annotations = map[string]string

// reader is how one annotation is parsed, and a value that it accepts.
type reader struct {
	good string
	// read returns the result as JSON.
	read func(annotations) (string, error)
}

func by[T any](read func(annotations) (T, error), good string) reader {
	return reader{good, func(a annotations) (string, error) {
		value, err := read(a)
		shown, _ := json.Marshal(value)
		return string(shown), err
	}}
}

func with[A, T any](read func(annotations, A) (T, error), argument A) func(annotations) (T, error) {
	return func(a annotations) (T, error) { return read(a, argument) }
}

func labelled[T any](read func(labels, annotations annotations) (T, error), labels annotations) func(annotations) (T, error) {
	return func(a annotations) (T, error) { return read(labels, a) }
}

func onPod[T any](read func(*corev1.Pod) (T, error)) func(annotations) (T, error) {
	return func(a annotations) (T, error) {
		return read(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: a}, Spec: corev1.PodSpec{NodeName: "bound"}})
	}
}

func readers() map[string]reader {
	defaults := (*slo.NodeSLOSpec)(nil).WithDefaults()
	estimation := with(extension.ReadEstimation, extension.Estimation{})
	eviction, migration := labelled(extension.ReadEvictionSettings, nil), labelled(extension.ReadMigrationSettings, nil)
	quota := labelled(extension.ReadQuotaSettings, annotations{extension.LabelQuotaIsRoot: "true"})
	gang := func(a annotations) (extension.GangSettings, error) {
		return extension.ReadGangSettings("default", a, 1)
	}
	strategy := func(a annotations) (sloconfig.ColocationStrategy, error) {
		strategy, errs := new(sloconfig.Config).Colocation(&metav1.ObjectMeta{Annotations: a})
		if len(errs) > 0 {
			return strategy, errors.New(sloconfig.Describe(errs[:1]))
		}
		return strategy, nil
	}
	return map[string]reader{
		extension.AnnotationAmplificationRatio: by(extension.ReadAmplificationRatios, `{"cpu": 1.5}`),
		extension.AnnotationCPUBasicInfo:       by(extension.ReadCPUBasicInfo, `{"cpuModel": "E5-2680 e100"}`),
		extension.AnnotationCPUManagerPolicy: by(extension.ReadCPUManagerPolicy,
			`{"policy": "static", "reservedCPUs": "0"}`),
		extension.AnnotationCPUNormalizationRatio: by(extension.ReadCPUNormalizationRatio, `1.29`),
		extension.AnnotationCPUTopology:           by(extension.ReadCPUTopology, `{"detail": [{"id": 1}]}`),
		extension.AnnotationDeviceAllocateHint:    by(extension.ReadDeviceHints, `{"rdma": {"vfSelector": {}}}`),
		extension.AnnotationDeviceAllocated: by(extension.ReadDeviceAllocations,
			`{"gpu": [{"id": "GPU-1e999", "resources": {"a": "1"}}]}`),
		extension.AnnotationDeviceJointAllocate:              by(extension.ReadDeviceJointAllocate, `{"deviceTypes": ["gpu", "rdma"]}`),
		extension.AnnotationEstimatedScalingFactors:          by(estimation, `{"cpu": 50}`),
		extension.AnnotationEstimatedSecondsAfterInitialized: by(estimation, `60`),
		extension.AnnotationEstimatedSecondsAfterScheduled:   by(estimation, `60`),
		extension.AnnotationEvictionCost:                     by(migration, `-5`),
		extension.AnnotationEvictionPolicy:                   by(eviction, `["BEMemoryEvict"]`),
		extension.AnnotationEvictionPriority:                 by(eviction, `7`),
		extension.AnnotationExtendedResourceSpec: by(extension.ReadExtendedResourceSpec,
			`{"containers": {"1e100": {"limits": {"a": "1"}}}}`),
		extension.AnnotationGangGroups:       by(gang, `["a", "other/b"]`),
		extension.AnnotationGangMatchPolicy:  by(gang, `only-waiting`),
		extension.AnnotationGangMin:          by(onPod(extension.ReadPodGangSettings), `2`),
		extension.AnnotationGangMode:         by(gang, `NonStrict`),
		extension.AnnotationGangTotal:        by(gang, `3`),
		extension.AnnotationGangWaitingTime:  by(gang, `30s`),
		extension.AnnotationLending:          by(extension.ReadLending, `{"state": "Lending", "lendable": {"a": "1"}}`),
		extension.AnnotationNUMATopologySpec: by(extension.ReadNUMATopologySpec, `{"numaTopologyPolicy": "Restricted"}`),
		extension.AnnotationNetworkBandwidth: by(extension.ReadNetworkBandwidth, `1`),
		extension.AnnotationNodeReservation: by(extension.ReadNodeReservation,
			`{"resources": {"memory": "1"}, "reservedCPUs": "0-1"}`),
		extension.AnnotationOriginExtendedAllocatable: by(extension.ReadOriginExtendedAllocatable, `{"resources": {"a": "1"}}`),
		extension.AnnotationPlaceholder:               by(extension.ReadPlaceholder, `{"for": "pod a/b", "reserved": {"a": "1"}}`),
		extension.AnnotationUnneeded:                  by(extension.ReadUnneeded, `{"since": "2030-01-01T09:00:00Z", "until": "2030-01-01T09:20:00Z"}`),
		extension.AnnotationPodCPUAllocs:              by(extension.ReadPodCPUAllocs, `[{"name": "1e100", "cpuset": "2-3"}]`),
		extension.AnnotationPodLimits:                 by(extension.ReadPodLimits, `{"cpu": "1"}`),
		extension.AnnotationQuotaAllowedNamespaces:    by(quota, `["a"]`),
		extension.AnnotationQuotaNamespaces:           by(quota, `["a"]`),
		extension.AnnotationQuotaNodes:                by(quota, `zone=a`),
		extension.AnnotationQuotaNonPreemptibleUsed:   by(extension.ReadNonPreemptibleUsed, `{"cpu": "1"}`),
		extension.AnnotationQuotaResourceKeys:         by(extension.ReadQuotaResourceKeys, `["cpu"]`),
		extension.AnnotationQuotaWeight:               by(quota, `{"cpu": "1"}`),
		extension.AnnotationRawAllocatable:            by(extension.ReadRawAllocatable, `{"cpu": "1"}`),
		extension.AnnotationReservationAffinity:       by(extension.ReadReservationAffinity, `{"name": "r"}`),
		extension.AnnotationReservationAllocated: by(onPod(extension.ReadReservationAllocated),
			`{"name": "r", "uid": "1e234567-1e23"}`),
		extension.AnnotationReservationRestrictedOptions: by(extension.ReadRestrictedResources, `{"resources": ["cpu"]}`),
		extension.AnnotationResourceLimit:                by(extension.ReadResourceLimit, `{cpu: 5k, memory: "1"}`),
		extension.AnnotationResourceSpec:                 by(extension.ReadResourceSpec, `{"preferredCPUBindPolicy": "FullPCPUs"}`),
		extension.AnnotationResourceStatus: by(extension.ReadResourceStatus,
			`{"cpuset": "0-3", "numaNodeResources": [{"resources": {"cpu": "1"}}]}`),
		extension.AnnotationSystemQoSResource:     by(extension.ReadSystemQoSResource, `{"cpuset": "0-1"}`),
		extension.AnnotationThirdPartyAllocations: by(extension.ReadThirdPartyAllocations, `{"allocations": [{"resources": {"a": "1"}}]}`),
		extension.AnnotationUsageThresholds:       by(extension.ReadUsageThresholds, `{"usageThresholds": {"cpu": 65}}`),
		extension.AnnotationYARNClusterID:         by(extension.ReadYARNNode, `east`),
		extension.AnnotationYARNNodeID:            by(extension.ReadYARNNode, `worker-1:8041`),
		extension.AnnotationYARNPreemption:        by(extension.ReadYARNPreemption, `{"keepMebibytes": 4096}`),
		podqos.AnnotationCPU:                      by(with(podqos.GroupIdentity, 2), `{"enable": true, "groupIdentity": -1}`),
		podqos.AnnotationCPUBurst: by(with(podqos.CPUBurst, defaults.CPUBurstStrategy.CPUBurstConfig),
			`{"policy": "auto"}`),
		podqos.AnnotationDelayBudget: by(with(podqos.DelayBudget, defaults.ResourceUsedThresholdWithBE.Pressure), `2.5%`),
		podqos.AnnotationDisk:        by(podqos.Disk, `{"blocks": [{"name": "data", "ioCfg": {"readIOPS": 9}}]}`),
		podqos.AnnotationMemory: by(with(podqos.Memory, defaults.ResourceQOSStrategy.LSClass.MemoryQOS),
			`{"policy": "auto"}`),
		podqos.AnnotationNetwork:               by(podqos.Network, `{"egressLimit": "10M"}`),
		sloconfig.AnnotationColocationStrategy: by(strategy, `{"cpuReclaimThresholdPercent": 70}`),
	}
}

// These need no reader. Headroom only writes them, compares them with a word, or takes them as a name.
var _ = []string{
	config.AnnotationSkipUpdateResources, podqos.AnnotationResctrl,
	extension.AnnotationBECPUSharedPools, extension.AnnotationCPUCaches, extension.AnnotationCPUSharedPools,
	extension.AnnotationOfflineCPUs,
	extension.AnnotationDoNotDisrupt, extension.AnnotationHoldsReservation, extension.AnnotationKueueWorkload,
	extension.AnnotationConvertResources, extension.AnnotationProfiles, extension.AnnotationRatioSource, extension.AnnotationReservePod,
	extension.AnnotationIgnoresDisruptions,
	extension.AnnotationUnmanaged, extension.AnnotationGangName,
	extension.AnnotationEvict, extension.AnnotationEvictReason, extension.AnnotationEvictTrigger, extension.AnnotationPreferNoEviction,
	extension.AnnotationQuotaAdmitted, extension.AnnotationQuotaNonPreemptibleRequest, extension.AnnotationQuotaRequest,
	extension.AnnotationQuotaRuntime, extension.AnnotationQuotaTotal, extension.AnnotationQuotaUnschedulable,
}

func TestEveryAnnotationIsListedHere(t *testing.T) {
	here, err := os.ReadFile("annotations_test.go")
	declaration, found := regexp.MustCompile(`(?m)^(?:\t|const )(Annotation[A-Z]\w*) += `), 0
	err = errors.Join(err, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			found++
			if !regexp.MustCompile(`\.` + string(match[1]) + `[:,]`).Match(here) {
				t.Errorf("%s declares %s: add it to readers, or to the list below them", path, match[1])
			}
		}
		return err
	}))
	if err != nil || found < len(readers()) {
		t.Errorf("found %d declarations: %v", found, err)
	}
}

func TestTheWayAnAnnotationIsSavedDoesNotMatter(t *testing.T) {
	for key, r := range readers() {
		want, err := r.read(annotations{key: r.good})
		if err != nil {
			t.Error(err)
		}
		saved := "\ufeff " + strings.ReplaceAll(r.good, ", ", ",\r\n  ") + "\r\n"
		if got, err := r.read(annotations{key: saved}); got != want || err != nil {
			t.Errorf("%s: %q gives %s, %v; want %s", key, saved, got, err, want)
		}
	}
}

func TestASlipIsReadPastOrNamed(t *testing.T) {
	for _, test := range []struct{ key, text, want string }{
		{extension.AnnotationResourceLimit, "cpu:\u00a0500", `"MilliCPU":500`},
		{podqos.AnnotationCPUBurst, `{"policy": " Auto "}`, `"policy":"auto"`},
		{podqos.AnnotationCPUBurst, `{"policy": "auto",}`, "remove the comma"},
		{podqos.AnnotationCPUBurst, `{“policy”: “auto”}`, `\u201cpolicy`},
		{podqos.AnnotationDisk, `{"blocks": [{"type": "device"}]}`, "blocks[0] has no name"},
		{extension.AnnotationResourceLimit, "cpu=2", "it is written as a string, and must be a map"},
		{podqos.AnnotationDisk, `[1]`, "it is written as a list, and must be a map"},
		{podqos.AnnotationDisk, `{"blocks": {}}`, "blocks: it is written as a map, and must be a list"},
		{podqos.AnnotationCPUBurst, `{"cpuBurstPercent": "50"}`, "cpuBurstPercent: it is written as a string, and must be a whole number"},
		{podqos.AnnotationCPU, `{"enable": 1}`, "enable: it is written as a number, and must be true or false"},
	} {
		if got, err := readers()[test.key].read(annotations{test.key: test.text}); !strings.Contains(fmt.Sprint(got, err), test.want) {
			t.Errorf("%s: got %s, %v; want %s", test.text, got, err, test.want)
		}
	}
}

func TestEveryReaderHasASizeLimit(t *testing.T) {
	for key, r := range readers() {
		if _, err := r.read(annotations{key: r.good + strings.Repeat(" ", annotation.MaxBytes)}); err == nil {
			t.Errorf("%s has none", key)
		}
	}
}

// Each of these would hang the test if it reached the quantity parser.
func TestNoReaderParsesAnEndlessQuantity(t *testing.T) {
	for key, r := range readers() {
		for _, endless := range []string{"1e-999999999", "\u00a01E-999999999\u00a0", `1e-\x399999999`, `1\u0065-999999999`} {
			text := strings.NewReplacer(`"1"`, `"`+endless+`"`, `"10M"`, `"`+endless+`"`).Replace(r.good)
			if r.good == "1" {
				text = endless
			}
			if _, err := r.read(annotations{key: text}); err == nil && text != r.good {
				t.Errorf("%s: %s is accepted", key, text)
			}
		}
	}
}

// FuzzEveryAnnotation wants from each reader a result, or a message that names the key and fits in an event.
func FuzzEveryAnnotation(f *testing.F) {
	all := readers()
	for _, key := range slices.Sorted(maps.Keys(all)) {
		f.Add(all[key].good)
	}
	long := strings.Repeat("x", 5000)
	for _, seed := range []string{"null", "[null]", long, `{"` + long + `": 1}`, `["` + long + `"]`, "{} {}", strings.Repeat("[", 20_000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const eventBytes = 1024
		for key, r := range all {
			if _, err := r.read(annotations{key: text}); err != nil &&
				(!strings.Contains(err.Error(), key) || len(err.Error()) > eventBytes) {
				t.Errorf("%s: a message of %d bytes: %.200v", key, len(err.Error()), err)
			}
		}
	})
}
