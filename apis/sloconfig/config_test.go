package sloconfig

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func mustParse(t *testing.T, key, text string) *Config {
	t.Helper()
	config, errs := Parse(map[string]string{key: text}, nil)
	if len(errs) > 0 {
		t.Fatal(Describe(errs))
	}
	return config
}

func TestTheWayAValueIsSavedDoesNotMatter(t *testing.T) {
	const plain = "{\n\"enable\": true,\n\"cpuReclaimThresholdPercent\": 70\n}\n"
	want, _ := mustParse(t, KeyColocation, plain).Colocation(&metav1.ObjectMeta{})
	if !*want.Enable || *want.CPUReclaimThresholdPercent != 70 || *want.MemoryReclaimThresholdPercent != 65 {
		t.Fatalf("got %+v", want)
	}
	for name, text := range map[string]string{
		"trailing comment": plain + "# ...\n",
		"comments":         "// note\n" + strings.Replace(plain, "true,", `true, # it's "on"`, 1),
		"CRLF and BOM":     "\ufeff" + strings.ReplaceAll("# note\n"+plain, "\n", "\r\n"),
		"letter case":      strings.Replace(plain, "cpuReclaim", "CPUReclaim", 1),
		"null":             strings.Replace(plain, "{", `{"degradeTimeMinutes": null,`, 1),
	} {
		got, _ := mustParse(t, strings.ToUpper(KeyColocation), text).Colocation(&metav1.ObjectMeta{})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	strategy, _ := mustParse(t, KeyNormalization, `{"ratioModel": {"a \" # b // c": {"baseRatio": 2}}}`).Normalization(nil)
	if _, ok := strategy.RatioModel[`a " # b // c`]; !ok {
		t.Errorf("a string was taken for a comment: %v", strategy.RatioModel)
	}
}

func TestAnEmptyValueDrawsAWarning(t *testing.T) {
	if got := mustParse(t, KeyThreshold, "\n# nothing\n").Warnings(); len(got) != 1 || !strings.Contains(got[0], "is empty") {
		t.Errorf("got %q", got)
	}
}

func TestProtectionThatCannotActDrawsAWarning(t *testing.T) {
	for text, want := range map[string]int{
		`{"clusterStrategy": {"pressure": {"enable": true}}}`:                                                                                                  1,
		`{"clusterStrategy": {"interference": {"enable": true}}}`:                                                                                              1,
		`{"nodeStrategies": [{"nodeSelector": {}, "coldReclaim": {"enable": true}}]}`:                                                                          1,
		`{"clusterStrategy": {"enable": false, "pressure": {"enable": true}}}`:                                                                                 0,
		`{"clusterStrategy": {"pressure": {"enable": true}}, "nodeStrategies": [{"nodeSelector": {}, "enable": true}]}`:                                        0,
		`{"clusterStrategy": {"enable": true, "cpuEvictThresholdPercent": 80}, "nodeStrategies": [{"nodeSelector": {}}]}`:                                      1,
		`{"clusterStrategy": {"enable": true, "cpuEvictThresholdPercent": 80, "evictEnabledPriorityThreshold": 5999}}`:                                         0,
		`{"clusterStrategy": {"enable": true, "cpuAllocatableEvictThresholdPercent": 120, "cpuAllocatableEvictLowerPercent": 110}}`:                            1,
		`{"nodeStrategies": [{"nodeSelector": {}, "enable": true, "memoryAllocatableEvictThresholdPercent": 120, "memoryAllocatableEvictLowerPercent": 110}]}`: 1,
		`{"clusterStrategy": {"pressure": {"cpuPercent": 5}}}`:                                                                                                 0,
	} {
		if got := mustParse(t, KeyThreshold, text).Warnings(); len(got) != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

var refusals = []struct{ key, text, want string }{
	{"colocation_config", `{}`, `did you mean "colocation-config"?`},
	{KeyColocation, "{\n\"enable\": true,\n}", "colocation-config: Invalid value: not JSON at line 3"},
	{KeyColocation, `{"enable": true,}`, "remove the comma"},
	{KeyColocation, `{“enable”: true}`, "plain double quotes"},
	{KeyColocation, `{} {}`, "after top-level value"},
	{KeyColocation, `[]`, "must be a map"},
	{KeyColocation, "{\x00}\x00", "not UTF-8"},
	{KeyColocation, strings.Repeat("[", 100_000), "exceeded max depth"},
	{KeyColocation, strings.Repeat(" ", MaxValueBytes+1), "Too long"},
	{KeyColocation, `{"enabled": true}`, `colocation-config.enabled: Forbidden: unknown name; did you mean "enable"?`},
	{KeyColocation, `{"enable": true, "Enable": false}`, "enable: Forbidden: given twice"},
	{KeyColocation, `{"enable": "true"}`, "true or false, without quotes"},
	{KeyColocation, `{"cpuReclaimThresholdPercent": 0.7}`, "0.7, and must be a whole number"},
	{KeyColocation, `{"cpuReclaimThresholdPercent": -1}`, "cpuReclaimThresholdPercent: Invalid value: -1"},
	{KeyColocation, `{"cpuCalculatePolicy": "peak"}`, `"usage", "request", "maxUsageRequest"`},
	{KeyColocation, `{"resourceDiffThreshold": 10}`, "such as 0.1"},
	{
		KeyColocation, `{"metricAggregatePolicy": {"durations": ["5"]}}`,
		`durations[0]: Invalid value: it is written as "5", and must be a duration`,
	},
	{KeyColocation, `{"nodeConfigs": [{"nodeSelector": {}, "degradeTimeMinutes": 0}]}`, "nodeConfigs[0].degradeTimeMinutes"},
	{KeyColocation, `{"nodeConfigs": [{"nodeSelector": {"zone": "a"}}]}`, "known here are [matchLabels matchExpressions]"},
	{
		KeyColocation, `{"nodeConfigs": [{"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}]}`,
		"nodeConfigs[0].nodeSelector",
	},
	{KeyColocation, `{"clusterStrategy": {"enable": true}}`, "this key's settings stand at the top"},
	{KeyColocation, `{"nodeStrategies": []}`, `did you mean "nodeConfigs"?`},
	{KeyThreshold, `{"nodeConfigs": []}`, `did you mean "nodeStrategies"?`},
	{KeyColocation, `{"reportIntervalSeconds": 10}`, "the nearest are [metricReportIntervalSeconds "},
	{KeyThreshold, `{"nodeStrategies": [{"suppress": 10}]}`, "docs/reference.md lists all"},
	{KeyThreshold, `{"enable": true}`, "known here are [clusterStrategy nodeStrategies]"},
	{
		KeyThreshold, `{"clusterStrategy": {"cpuSuppressThresholdPercent": 101}}`,
		"clusterStrategy.cpuSuppressThresholdPercent: Invalid value: 101: must be from 0 to 100",
	},
	{KeyThreshold, `{"clusterStrategy": {"memoryEvictLowerPercent": 75}}`, "must be below memoryEvictThresholdPercent, which is 70"},
	{
		KeyThreshold, `{"clusterStrategy": {"memoryEvictLowerPercent": 60}, "nodeStrategies": [{"memoryEvictThresholdPercent": 50}]}`,
		"nodeStrategies[0].memoryEvictLowerPercent",
	},
	{KeyThreshold, `{"clusterStrategy": {"cpuEvictBESatisfactionLowerPercent": 50}}`, "cpuEvictBESatisfactionUpperPercent: Required"},
	{KeyQoS, `{"clusterStrategy": {"beClass": {"resctrlQOS": {"catRangeStartPercent": 40}}}}`, "catRangeEndPercent, which is 30"},
	{KeyQoS, `{"clusterStrategy": {"beClass": {"networkQOS": {"egressLimit": "50%"}}}}`, "beClass.networkQOS.egressLimit"},
	{
		KeyQoS, `{"clusterStrategy": {"lsClass": {"blkioQOS": {"blocks": [{"name": "/dev/sda", "ioCfg": {"ioWeightPercent": 0}}]}}}}`,
		"blocks[0].ioCfg.ioWeightPercent",
	},
	{KeyCPUBurst, `{"clusterStrategy": {"policy": "on"}}`, "policy: Unsupported"},
	{KeySystem, `{"clusterStrategy": {"totalNetworkBandwidth": "10Gbps"}}`, "must be a quantity"},
	{
		KeyHostApplications, `{"applications": [{"name": "a", "cgroupPath": {"relativePath": "../x"}}]}`,
		"applications[0].cgroupPath.relativePath",
	},
	{KeyHostApplications, `{"applications": [{"name": "a"}, {"name": "a"}]}`, "applications[1].name: Duplicate"},
	{KeyNormalization, `{"ratioModel": {"m": {"baseRatio": 0}}}`, "ratioModel[m].baseRatio"},
	{KeyAmplification, `{"resourceAmplificationRatio": {"pods": 2}}`, `Unsupported value: "pods"`},
}

func TestABadValueIsRefusedWithItsPathAndReason(t *testing.T) {
	for _, test := range refusals {
		config, errs := Parse(map[string]string{test.key: test.text}, nil)
		if got := Describe(errs); !strings.Contains(got, test.want) || len(config.Source()) > 0 {
			t.Errorf("%s: %.80s\n got %q\nwant %q", test.key, test.text, got, test.want)
		}
	}
}

func TestLastGoodStandsInOnlyForWhatIsBad(t *testing.T) {
	const on, burst = `{"enable": true}`, `{"clusterStrategy": {"policy": "auto"}}`
	lastGood := map[string]string{KeyColocation: on, KeySystem: `{}`}
	for name, test := range map[string]struct{ data, want map[string]string }{
		"a bad key stays, a good one changes, a removed one goes": {
			map[string]string{KeyColocation: `{`, KeyCPUBurst: burst}, map[string]string{KeyColocation: on, KeyCPUBurst: burst}},
		"a misspelt key is not a removed one": {map[string]string{"colocation-confg": on}, lastGood},
		"no ConfigMap is the defaults":        {nil, map[string]string{}},
	} {
		config, _ := Parse(test.data, lastGood)
		if diff := cmp.Diff(test.want, config.Source()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	config, errs := ParseConfigMap(&corev1.ConfigMap{BinaryData: map[string][]byte{KeyColocation: {0xff, 0xfe, '{', 0}}}, lastGood)
	if config.Source()[KeyColocation] != on || !strings.Contains(Describe(errs), "not UTF-8") {
		t.Errorf("UTF-16 in binaryData: %v, %v", config.Source(), errs)
	}
}

func TestTheFirstMatchingOverrideIsMergedOverTheCluster(t *testing.T) {
	config := mustParse(t, KeyQoS, `{
		"clusterStrategy": {"beClass": {"cpuQOS": {"enable": true, "groupIdentity": -1}, "blkioQOS": {"blocks": [{"name": "a"}, {"name": "b"}]}}},
		"nodeStrategies": [
			{"name": "no selector", "beClass": {"cpuQOS": {"groupIdentity": 2}}},
			{"nodeSelector": {"matchLabels": {"pool": "x"}}, "beClass": {"cpuQOS": {"groupIdentity": 0}, "blkioQOS": {"blocks": [{"name": "c"}]}}},
			{"nodeSelector": {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}, "beClass": {"cpuQOS": {"enable": false}}}]}`)
	type result struct {
		Enable   bool
		Identity int64
		Blocks   int
	}
	for pool, want := range map[string]result{"": {true, -1, 2}, "x": {true, 0, 1}, "y": {false, -1, 2}} {
		node := &metav1.ObjectMeta{}
		if pool != "" {
			node.Labels = map[string]string{"pool": pool}
		}
		spec, _ := config.NodeSLO(node)
		be := spec.ResourceQOSStrategy.BEClass
		if got := (result{*be.CPUQOS.Enable, *be.CPUQOS.GroupIdentity, len(be.BlkIOQOS.Blocks)}); got != want {
			t.Errorf("pool %q: got %+v, want %+v", pool, got, want)
		}
	}
	if warnings := config.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "nodeStrategies[0] has no nodeSelector") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestANodeOverridesTheConfigMap(t *testing.T) {
	config := mustParse(t, KeyColocation, `{"enable": true, "cpuReclaimThresholdPercent": 50}`)
	for _, test := range []struct {
		annotation, label string
		want              int64
		invalid           int
	}{
		{"", "", 50, 0},
		{`{"cpuReclaimThresholdPercent": 70}`, "", 70, 0},
		{`{"cpuReclaimThresholdPercent": 70}`, "0.58", 58, 0},
		{`{"cpuReclaimThresholdPercent": 70, "degradeTimeMinutes": -1}`, "", 50, 1},
		{`{`, "70", 50, 2},
		{"", "NaN", 50, 1},
	} {
		node := &metav1.ObjectMeta{Annotations: map[string]string{AnnotationColocationStrategy: test.annotation}}
		if test.label != "" {
			node.Labels = map[string]string{LabelCPUReclaimRatio: test.label}
		}
		if got, errs := config.Colocation(node); *got.CPUReclaimThresholdPercent != test.want || len(errs) != test.invalid {
			t.Errorf("%+v: got %d, %v", test, *got.CPUReclaimThresholdPercent, errs)
		}
	}

	off := mustParse(t, KeyColocation, `{"nodeConfigs": [{"nodeSelector": {}, "enable": true}]}`)
	if got, _ := off.Colocation(&metav1.ObjectMeta{}); *got.Enable || len(off.Warnings()) != 1 {
		t.Errorf("a node switched colocation on against the cluster, or nothing warned of it: %q", off.Warnings())
	}
}

func FuzzParse(f *testing.F) {
	for _, test := range refusals {
		f.Add(test.text[:min(len(test.text), 300)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		data := map[string]string{}
		for key := range new(Config).sections() {
			data[key] = text
		}
		config, _ := Parse(data, nil)
		node := &metav1.ObjectMeta{Annotations: map[string]string{AnnotationColocationStrategy: text}}
		config.Colocation(node)
		config.NodeSLO(node)
		if _, errs := Parse(config.Source(), nil); len(errs) > 0 {
			t.Errorf("what was accepted is refused the second time: %v", errs)
		}
	})
}
