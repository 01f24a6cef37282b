package kubelet

import (
	"testing"

	"headroom.dev/headroom/internal/cgroup/cgrouptest"
)

func TestEvictionThresholdsAreTheKubelets(t *testing.T) {
	const capacity = 1000 << 20
	for _, test := range []struct {
		name, file, dropIn, flag string
		memory, nodeFS           int64
	}{
		{name: "the defaults", memory: 100, nodeFS: 100},
		{name: "one in the file drops the others", file: "evictionHard: {memory.available: 750Mi}", memory: 750},
		{
			name: "unless they are merged",
			file: "{evictionHard: {memory.available: 5%}, mergeDefaultEvictionSettings: true}", memory: 50, nodeFS: 100,
		},
		{name: "one in a drop-in keeps them", dropIn: "evictionHard: {nodefs.available: 7.5%}", memory: 100, nodeFS: 75},
		{name: "a flag replaces them", flag: "--eviction-hard=nodefs.available<20%,pid.available<1k", nodeFS: 200},
		{
			name: "a soft one counts where it is higher",
			file: "evictionSoft: {memory.available: 300Mi, nodefs.available: 1%}", memory: 300, nodeFS: 100,
		},
		{name: "100% is none", file: "evictionHard: {nodefs.available: 100%}"},
	} {
		t.Run(test.name, func(t *testing.T) {
			process := cgrouptest.Write(t, t.TempDir(),
				map[string]string{"root/k.yaml": test.file, "root/conf.d/10.conf": test.dropIn})
			config, err := configOf(process, []string{"--config=/k.yaml", "--config-dir=/conf.d", test.flag})
			if err != nil {
				t.Fatal(err)
			}
			memory := config.EvictionThreshold(SignalMemory, capacity) >> 20
			nodeFS := config.EvictionThreshold(SignalNodeFS, capacity) >> 20
			if memory != test.memory || nodeFS != test.nodeFS {
				t.Errorf("got %d and %d MiB, want %d and %d", memory, nodeFS, test.memory, test.nodeFS)
			}
		})
	}
}
