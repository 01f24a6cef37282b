package operator

import (
	"testing"
	"time"

	"headroom.dev/headroom/apis/extension"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/yarn/internal/share"
)

func TestPairing(t *testing.T) {
	var reports []rm.Node
	for _, id := range []rm.NodeID{{Host: "Worker-1.example.com", Port: 1}, {Host: "10.0.0.2", Port: 1},
		{Host: "twice", Port: 1}, {Host: "twice", Port: 2},
		{Host: "10-0-0-5.web.shop.svc.cluster.local", Port: 1}, {Host: "fd00--5.web.shop.svc.cluster.local", Port: 1}} {
		reports = append(reports, rm.Node{ID: id})
	}
	for name, test := range map[string]struct {
		host    string
		manager nodeManager
		want    string
	}{
		"by the host's short name":        {"worker-1", nodeManager{hostNetwork: true}, "Worker-1.example.com:1"},
		"not in another domain":           {"worker-1.example.org", nodeManager{hostNetwork: true}, ""},
		"not by a host it does not share": {"worker-1", nodeManager{}, ""},
		"by the pod's address":            {"", nodeManager{names: []string{"10.0.0.2", "10.0.0.20"}}, "10.0.0.2:1"},
		"by a reverse lookup":             {"10.0.0.5", nodeManager{hostNetwork: true}, "10-0-0-5.web.shop.svc.cluster.local:1"},
		"by one of IPv6":                  {"", nodeManager{names: []string{"fd00::5"}}, "fd00--5.web.shop.svc.cluster.local:1"},
		"not by another address's":        {"10.0.0.50", nodeManager{hostNetwork: true}, ""},
		"not by a guess":                  {"twice", nodeManager{hostNetwork: true}, ""},
		"by the annotation": {
			"worker-1", nodeManager{hostNetwork: true, YARNNode: extension.YARNNode{Host: "TWICE", Port: 2}}, "twice:2",
		},
	} {
		report, err := clusterSnapshot{byHost: indexByHost(reports)}.find(&node{names: []string{test.host}}, &test.manager)
		if (err != nil) != (test.want == "") || (err == nil && report.ID.String() != test.want) {
			t.Errorf("%s: got %v, %v", name, report, err)
		}
	}
}

func TestOnlyGrowthWaitsAndADeadlineIsNotPutOff(t *testing.T) {
	options, start := options{SettleTime: 10 * time.Second, OverCommitTimeout: time.Minute}, time.Unix(1e9, 0)
	var last update
	for _, step := range []struct {
		why               string
		second            time.Duration
		has, used, wanted int32
		unmeasured        bool
		overCommit        time.Duration // zero if nothing is due
	}{
		{"the first size", 0, 1, 0, 8, false, time.Minute},
		{"growth", 9, 8, 0, 9, false, 0},
		{"growth, later", 10, 8, 0, 9, false, time.Minute},
		{"a restart", 11, 1, 0, 9, false, time.Minute},
		{"no change", 30, 9, 9, 9, false, 0},
		{"shrinking", 31, 9, 9, 7, false, time.Minute},
		{"shrinking further", 51, 7, 9, 6, false, 40 * time.Second},
		{"stale metrics", 52, 6, 9, 0, true, rm.LongestOverCommit},
		{"fresh ones", 62, 0, 9, 6, false, time.Minute},
	} {
		wanted := target{
			report: &rm.Node{Running: true, Size: rm.Size{VCores: step.has}, Used: rm.Size{VCores: step.used}},
			size:   rm.Size{VCores: step.wanted}, unmeasured: step.unmeasured,
		}
		if change, due := last.next(wanted, start.Add(step.second*time.Second), options); due != (step.overCommit != 0) ||
			change.OverCommit != step.overCommit {
			t.Errorf("%s: due %t, %+v", step.why, due, change)
		}
	}
}

func TestOnlyATerminatingNodeManagerShrinks(t *testing.T) {
	reports := []rm.Node{{ID: rm.NodeID{Host: "old"}, Used: cores(2)}, {ID: rm.NodeID{Host: "other"}, Used: cores(3)}}
	manager := func(name string, terminating bool) *pod {
		return &pod{manager: &nodeManager{names: []string{name}, terminating: terminating}}
	}
	p := planInput{
		node: &node{capacity: share.Amount(cores(10))}, snapshots: map[string]clusterSnapshot{"": {byHost: indexByHost(reports)}},
		pods: []*pod{manager("old", false), manager("other", false), manager("old", true)},
	}.plan()
	if len(p.targets) != 2 || p.targets[0].size != cores(0) || p.targets[1].size != cores(8) || p.claim != share.Amount(cores(5)) {
		t.Errorf("got %+v", p)
	}
}

func TestTheTimeoutFollowsTheMetricsThoughTheSizeStays(t *testing.T) {
	options, now := options{SettleTime: 10 * time.Second, OverCommitTimeout: time.Hour}, time.Unix(1e9, 0)
	report, last := rm.Node{Running: true, Size: cores(8), Used: cores(4)}, update{}
	var inForce time.Duration
	for _, step := range []struct {
		why                 string
		unmeasured, restart bool
		lost                int
	}{
		{why: "stale metrics", unmeasured: true}, {why: "fresh ones"}, {why: "stale again", unmeasured: true},
		{why: "fresh, and an update is lost", lost: 1}, {why: "stale once more", unmeasured: true},
		{why: "fresh, for a new operator", restart: true},
	} {
		if step.restart {
			last = update{}
		}
		due := false
		for poll := range 5 {
			var change rm.Change
			now = now.Add(options.SettleTime)
			// The ResourceManager ignores an unchanged total.
			change, due = last.next(target{report: &report, unmeasured: step.unmeasured}, now, options)
			if due && poll >= step.lost && change.Size != report.Size {
				report.Size, inForce = change.Size, change.OverCommit
			}
		}
		if due || report.Size != cores(0) || (inForce > time.Hour) != step.unmeasured {
			t.Errorf("%s: due %t, with %+v and a timeout of %v", step.why, due, report.Size, inForce)
		}
	}
}

func TestAClaimRisesAtOnceAndFallsAfterAWhile(t *testing.T) {
	var m claimState
	n := &node{claim: &amount{Memory: 5}}
	for _, step := range []struct{ second, needed, want int64 }{{0, 0, 5}, {1, 7, 7}, {9, 7, 7}, {18, 2, 7}, {19, 2, 2}} {
		*n.claim = m.next(n, amount{Memory: step.needed}, time.Unix(step.second, 0), 10*time.Second)
		if n.claim.Memory != step.want {
			t.Errorf("%+v: got %d", step, n.claim.Memory)
		}
	}
}
