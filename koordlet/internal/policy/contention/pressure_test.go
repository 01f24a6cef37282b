package contention

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"headroom.dev/headroom/apis/podqos"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const withPressure = `{cpuSuppressPolicy: cfsQuota, cpuSuppressThresholdPercent: 100, pressure: {enable: true}}`

func traced(share float64) *sample.Delay { return &sample.Delay{Share: share, Traced: true} }

func serviceWithBudget(budget string) string {
	return fmt.Sprintf(`{metadata: {annotations: {%s: %q}}, spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}`,
		podqos.AnnotationDelayBudget, budget)
}

func limitedByPressure(d policy.Decision) bool { return d.Suppression.Cause == policy.CausePressure }

// Whatever the harm that a core of batch does, batch gets nearly all that the budget allows, and no more.
func TestThePressureControllerHoldsTheBudgetAndGivesBack(t *testing.T) {
	for _, test := range []struct {
		name, pod string
		budget    float64
		// noise is how far a second's delay strays from the mean, and otherCores what other work takes in every 7th.
		noise, otherCores float64
		leastUsed         float64
	}{
		{name: "the node's", pod: service, budget: 0.1, noise: 0.3, leastUsed: 0.7},
		{name: "the pod's own", pod: serviceWithBudget("3%"), budget: 0.03, noise: 0.3, leastUsed: 0.7},
		{name: "on a noisy node", pod: service, budget: 0.1, noise: 1, otherCores: 6.8, leastUsed: 0.5},
	} {
		t.Run(test.name, func(t *testing.T) {
			for seed := range uint64(10) {
				random := rand.New(rand.NewPCG(seed, 0))
				n := newNode(t, withPressure)
				harm := test.budget * (0.2 + 3*random.Float64())
				var total float64
				n.add("job", batch, 8)
				other := n.add("other", service, 0)
				n.add("web", test.pod, 1).measure = func(p *sample.Pod) {
					other.wants = 0
					if harm > 0 && n.now.Unix()%7 == 0 {
						other.wants = test.otherCores
					}
					p.BatchDelay.CPU = traced(min(harm*n.batchCores()*(1+test.noise*(2*random.Float64()-1)), 1))
					total += p.BatchDelay.CPU.Share
				}
				n.run(40)
				total = 0
				n.run(120)
				if used := total / 120 / test.budget; used > 1 || used < test.leastUsed {
					t.Errorf("harm %.3f: the service has %.2f times its budget", harm, used)
				}
				harm = 0
				if d := n.run(30); limitedByPressure(d) {
					t.Errorf("30 s after the harm ended batch has %.2f cores", d.Suppression.Cores)
				}
			}
		})
	}
}

func TestWhenThePressureControllerCuts(t *testing.T) {
	for _, test := range []struct {
		name string
		// delays repeat, one a second. The budget is 0.1.
		delays []float64
		// cutAt is the second of the first cut, and 0 for none in 5 minutes.
		cutAt int
	}{
		{name: "just within the budget", delays: []float64{0.099}},
		{name: "a slow second now and then", delays: []float64{0.02, 0.25, 0.02, 0.02}},
		{name: "a little over", delays: []float64{0.126}, cutAt: 8},
		{name: "far over", delays: []float64{0.31}, cutAt: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, withPressure)
			n.add("job", batch, 8)
			second, cutAt := 0, 0
			n.add("web", service, 1).measure = func(p *sample.Pod) { p.BatchDelay.CPU = traced(test.delays[second%len(test.delays)]) }
			for ; second < 300 && cutAt == 0; second++ {
				if limitedByPressure(n.step()) {
					cutAt = second + 1
				}
			}
			if cutAt != test.cutAt {
				t.Fatalf("cut at %d s, want %d", cutAt, test.cutAt)
			}
			if cores := n.last.Suppression.Cores; cores < minDecreaseFactor*7 {
				t.Errorf("one cut leaves batch %.2f of 7 cores", cores)
			}
		})
	}
}

func TestALimitIsLiftedOnceTheServiceIsWithinItsBudgetAgain(t *testing.T) {
	n := newNode(t, withPressure)
	n.add("job", batch, 8)
	atFullSpeed := 0.5
	n.add("web", service, 1).measure = func(p *sample.Pod) { p.BatchDelay.CPU = traced(atFullSpeed * n.batchCores() / 7) }
	n.run(10)
	atFullSpeed = 0.085
	if d := n.run(40); limitedByPressure(d) {
		t.Errorf("batch has %.2f cores", d.Suppression.Cores)
	}
}

func TestOnlyDelayThatLessCPUCanRelieveCutsBatch(t *testing.T) {
	for _, test := range []struct {
		name    string
		measure func(*sample.Pod)
	}{
		{"waits that are not due to batch", func(p *sample.Pod) { p.Pressure.CPU, p.BatchDelay.CPU = stalled(0.9, 0.9), traced(0) }},
		{"I/O stalls", func(p *sample.Pod) { p.Pressure.IO, p.BatchDelay.IO = stalled(0.9, 0.9), &sample.Delay{Share: 0.9} }},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, withPressure)
			n.add("job", batch, 8)
			n.add("web", service, 1).measure = test.measure
			for range 30 {
				if d := n.step(); limitedByPressure(d) {
					t.Fatalf("batch has %.2f cores", d.Suppression.Cores)
				}
			}
		})
	}
}

func TestMemoryStallsThatACutDoesNotRelieveStopCounting(t *testing.T) {
	n := newNode(t, withPressure)
	n.add("job", batch, 8)
	n.add("web", service, 1).measure = func(p *sample.Pod) {
		p.Pressure.Memory, p.BatchDelay.Memory = stalled(0.2, 0.2), &sample.Delay{Share: 0.2}
	}
	if !limitedByPressure(n.step()) {
		t.Error("batch is not cut")
	}
	if d := n.run(40); limitedByPressure(d) {
		t.Errorf("batch has %.2f cores", d.Suppression.Cores)
	}
}

func TestNoPodIsSingledOutForADelayThatTheControllerCanHold(t *testing.T) {
	for _, test := range []struct {
		name, config, pod string
		delay             float64
		wantThrottled     bool
	}{
		{"within the budget", `pressure: {enable: true}`, service, 0.08, false},
		{"over the pod's own budget only", `pressure: {enable: true}`, serviceWithBudget("2%"), 0.08, false},
		{"with no controller", `pressure: {enable: false}`, service, 0.08, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, `{cpuSuppressPolicy: cfsQuota, cpuSuppressThresholdPercent: 100, interference: {enable: true}, `+test.config+`}`)
			job := n.add("job", batch, 0)
			n.add("web", test.pod, 1).measure = func(p *sample.Pod) { p.BatchDelay.CPU = traced(min(job.gets/0.2, 1) * test.delay) }
			n.run(30)
			job.wants = 4
			throttled := false
			for range 30 {
				n.step()
				throttled = throttled || n.interference.throttled()[job.UID]
			}
			if throttled != test.wantThrottled {
				t.Errorf("throttled: %t", throttled)
			}
		})
	}
}

func TestBudgets(t *testing.T) {
	for _, test := range []struct {
		name, config, pod string
		cpu, memory, io   float64
		warning           string
	}{
		{name: "the defaults", config: `{enable: true}`, pod: service, cpu: 0.1, memory: 0.05, io: 0.02},
		{name: "the node's", config: `{enable: true, cpuPercent: 20, memoryPercent: 1, ioPercent: 50}`, pod: service, cpu: 0.2, memory: 0.01, io: 0.5},
		{name: "off", config: `{}`, pod: serviceWithBudget("3%")},
		{name: "tighter", config: `{enable: true}`, pod: serviceWithBudget("2.5%"), cpu: 0.025, memory: 0.025, io: 0.02},
		{name: "never looser", config: `{enable: true}`, pod: serviceWithBudget("8%"), cpu: 0.08, memory: 0.05, io: 0.02},
		{
			name: "under the floor", config: `{enable: true}`, pod: serviceWithBudget("0.01%"), cpu: 0.02, memory: 0.02, io: 0.02,
			warning: "0.01% is under this node's pressure.minBudgetPercent, so it counts as 2%",
		},
		{
			name: "switched off by the operator", config: `{enable: true, minBudgetPercent: 100}`, pod: serviceWithBudget("3%"),
			cpu: 0.1, memory: 0.05, io: 0.02, warning: "counts as 100%",
		},
		{name: "no sign", config: `{enable: true}`, pod: serviceWithBudget("0.03"), cpu: 0.1, memory: 0.05, io: 0.02, warning: `such as "2.5%"`},
		{name: "a duration", config: `{}`, pod: serviceWithBudget("5ms"), warning: `"5ms" is not a percentage`},
		{name: "zero", config: `{}`, pod: serviceWithBudget("0%"), warning: "above 0%"},
		{name: "not a number", config: `{}`, pod: serviceWithBudget("NaN%"), warning: "is not a percentage"},
		{
			name: "on a batch pod", config: `{}`, warning: "a batch pod has no budget",
			pod: `{metadata: {labels: {$qos: BE}, annotations: {` + podqos.AnnotationDelayBudget + `: "3%"}}}`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, `{pressure: `+test.config+`}`)
			n.add("web", test.pod, 1)
			n.step()
			in := policy.Input{Snapshot: n.snapshot}
			pod := in.Pod("web")
			got := [3]float64{budgetOf(in, pod, kindCPU), budgetOf(in, pod, kindMemory), budgetOf(in, pod, kindIO)}
			if want := [3]float64{test.cpu, test.memory, test.io}; got != want {
				t.Errorf("got %v, want %v", got, want)
			}
			var warning string
			for _, w := range CheckBudgets(in).Warnings {
				warning += w.Message
			}
			if (warning == "") != (test.warning == "") || !strings.Contains(warning, test.warning) {
				t.Errorf("warned %q, want %q", warning, test.warning)
			}
		})
	}
}
