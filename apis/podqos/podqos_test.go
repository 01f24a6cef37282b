package podqos

import (
	"encoding/json"
	"strings"
	"testing"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

func defaults() slo.NodeSLOSpec { return (*slo.NodeSLOSpec)(nil).WithDefaults() }

func TestAPodChoosesItsBurstPolicyButNotALargerBurst(t *testing.T) {
	node := defaults().CPUBurstStrategy.CPUBurstConfig
	node.CFSQuotaBurstPeriodSeconds = new(int64(60))
	got, err := CPUBurst(map[string]string{
		AnnotationCPUBurst: `{"policy":"Auto","cpuBurstPercent":50,"cfsQuotaBurstPercent":9000,"cfsQuotaBurstPeriodSeconds":-1}`,
	}, node)
	const want = `{"policy":"auto","cpuBurstPercent":50,"cfsQuotaBurstPercent":300,"cfsQuotaBurstPeriodSeconds":60}`
	if text, _ := json.Marshal(got); err != nil || string(text) != want {
		t.Errorf("got %s, %v; want %s", text, err, want)
	}
}

func TestMemory(t *testing.T) {
	for _, test := range []struct {
		classOn    bool
		annotation string
		want       string
	}{
		{false, ``, `{}`},
		{true, `{"policy":"none"}`, `{}`},
		{false, `{"minLimitPercent":500,"priority":12}`, `{"minLimitPercent":100,"priority":0}`},
		{false, `{"policy":"auto","wmarkRatio":90}`, `"wmarkRatio":90,"wmarkScalePermill":20`},
		{true, `{"lowLimitPercent":50}`, `"lowLimitPercent":50,"throttlingPercent":0`},
	} {
		class := defaults().ResourceQOSStrategy.LSClass.MemoryQOS
		class.Enable = &test.classOn
		got, err := Memory(map[string]string{AnnotationMemory: test.annotation}, class)
		if text, _ := json.Marshal(got); err != nil || !strings.Contains(string(text), test.want) {
			t.Errorf("%s: got %s, %v; want %s", test.annotation, text, err, test.want)
		}
	}
}

func TestAMisspeltKeyIsNamed(t *testing.T) {
	_, err := Network(map[string]string{AnnotationNetwork: `{"egresLimit":"1M"}`})
	if err == nil || !strings.Contains(err.Error(), "egresLimit") {
		t.Errorf("got %v", err)
	}
}

func FuzzNoAnnotationRaisesAPod(f *testing.F) {
	for _, seed := range []string{
		`{"policy":"auto"}`, `{"enable":true,"groupIdentity":9}`, `{"priority":5}`, `{"egressLimit":"20M"}`,
		`{"blocks":[{"name":"d","ioCfg":{"ioWeightPercent":900}}]}`,
	} {
		f.Add(seed)
	}
	spec := defaults()
	f.Fuzz(func(t *testing.T, text string) {
		all := map[string]string{
			AnnotationCPUBurst: text, AnnotationCPU: text, AnnotationMemory: text, AnnotationDisk: text, AnnotationNetwork: text,
		}
		burst, _ := CPUBurst(all, spec.CPUBurstStrategy.CPUBurstConfig)
		identity, _ := GroupIdentity(all, 1)
		memory, _ := Memory(all, spec.ResourceQOSStrategy.LSClass.MemoryQOS)
		bandwidth, _ := Network(all)
		blocks, _ := Disk(all)
		above := func(n *int64, most int64) bool { return n != nil && *n > most }
		if *burst.CFSQuotaBurstPercent > 300 || identity > 1 || above(memory.MinLimitPercent, 100) || above(memory.Priority, 0) ||
			bandwidth.Egress < 0 || (len(blocks) > 0 && above(blocks[0].IOCfg.IOWeightPercent, 100)) {
			t.Errorf("%s gains something", text)
		}
	})
}
