package sloconfig

import (
	"strings"
	"testing"
)

func TestThresholdsThatLendTooMuchDrawAWarning(t *testing.T) {
	const pool = `"nodeSelector": {"matchLabels": {"pool": "a"}}`
	for _, test := range []struct{ name, colocation, threshold, want string }{
		{name: "the defaults"},
		{name: "eviction follows lending", colocation: `, "memoryReclaimThresholdPercent": 90`},
		{name: "but only to 95", colocation: `, "memoryReclaimThresholdPercent": 98`, want: "memoryEvictThresholdPercent is 95"},
		{name: "eviction below lending", threshold: `"clusterStrategy": {"memoryEvictThresholdPercent": 60}`, want: "is 65 and memoryEvictThresholdPercent is 60"},
		{name: "more memory than there is", colocation: `, "memoryReclaimThresholdPercent": 650`, want: "memory that it does not have"},
		{name: "CPU may exceed 100", colocation: `, "cpuReclaimThresholdPercent": 150`},
		{name: "but not tenfold", colocation: `, "cpuReclaimThresholdPercent": 600`, want: "less than half"},
		{
			name: "CPU eviction below lending", want: "cpuEvictThresholdPercent is 50",
			threshold: `"clusterStrategy": {"cpuEvictThresholdPercent": 50, "evictEnabledPriorityThreshold": 5999}`,
		},
		{
			name: "an override of lending alone", colocation: `, "nodeConfigs": [{` + pool + `, "memoryReclaimThresholdPercent": 85}]`,
			threshold: `"clusterStrategy": {"memoryEvictThresholdPercent": 70}`, want: "is 85 and memoryEvictThresholdPercent is 70",
		},
		{
			name: "an override of both", colocation: `, "nodeConfigs": [{` + pool + `, "memoryReclaimThresholdPercent": 85}]`,
			threshold: `"clusterStrategy": {"memoryEvictThresholdPercent": 70}, "nodeStrategies": [{` + pool + `, "memoryEvictThresholdPercent": 90}]`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			config, errs := Parse(map[string]string{KeyColocation: `{"enable": true` + test.colocation + "}", KeyThreshold: "{" + test.threshold + "}"}, nil)
			got := strings.Join(config.Warnings(), "\n")
			if len(errs) > 0 || !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
				t.Errorf("got %q and %v, want %q", got, errs, test.want)
			}
		})
	}
	if _, errs := Parse(map[string]string{KeyColocation: `{"cpuReclaimThresholdPercent": 6000}`}, nil); len(errs) != 1 {
		t.Errorf("a threshold of 6000%% gives %v", errs)
	}
}
