package contention

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func TestPIDCaps(t *testing.T) {
	type reading struct{ available, a int64 }
	for _, test := range []struct {
		name          string
		readings      []reading
		podPidsLimit  int64
		unknownConfig bool
		// want is the caps of pods a and b. b has 10 PIDs, and half the margin is 800.
		want []string
	}{
		{name: "many PIDs are divided", readings: []reading{{100_800, 100}}, want: []string{"49900", "49810"}},
		{name: "each may take all of a few", readings: []reading{{2800, 100}}, want: []string{"1900", "1810"}},
		{name: "a small change moves nothing", readings: []reading{{2800, 100}, {2750, 120}}, want: []string{"1900", "1810"}},
		{name: "a large one does", readings: []reading{{2800, 100}, {1800, 1100}}, want: []string{"1900", "885"}},
		{name: "no cap rises once they have run out", readings: []reading{{2800, 100}, {700, 1900}}, want: []string{"1900", "186"}},
		{name: "the kubelet's limit is not raised", readings: []reading{{2800, 100}}, podPidsLimit: 1850, want: []string{"1810"}},
		{name: "nor one that is unknown", readings: []reading{{2800, 100}}, unknownConfig: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newMemoryNode(t, cgroup.V2)
			n.add("a", batch)
			n.add("b", meshed)
			n.add("plain", `{}`)
			in := n.input()
			if !test.unknownConfig {
				in.KubeletConfig = kubelet.Config{EvictionHard: map[string]string{}, PodPidsLimit: test.podPidsLimit}
			}
			var pidCap PIDCap
			var got []string
			for _, r := range test.readings {
				in.NodePressure.Signals = []nodepressure.Signal{
					{Name: kubelet.SignalPIDs, Available: r.available, Margin: 1600, Pods: map[types.UID]int64{"a": r.a, "b": 10}},
				}
				got = nil
				for _, s := range pidCap.Decide(in).Settings {
					if s.Control == setting.PIDsMax && s.Transient {
						got = append(got, s.Value)
					}
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
