package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/e2e/internal/lab"
)

const (
	// stateDisk is a small file system inside the lab, which holds the node daemons' state.
	stateDisk      = "/var/lib/headroom-state"
	stateDiskBytes = 16 << 20
	gpus           = 2

	// The faults keep the machine busy and its services waiting, and every pod has to be placed for its cgroups to be checked.
	schedulerConfigFile = "/etc/headroom/koord-scheduler.json"
	schedulerConfig     = `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [{"pluginConfig": [
		{"name": "LoadAwareScheduling", "args": {"usageThresholds": {"cpu": 0, "memory": 0}}},
		{"name": "InterferenceAware", "args": {"servicePressureThresholds": {"cpu": 0, "memory": 0, "io": 0}, "victimCooldownSeconds": 0}}]}]}`
)

// daemon is one of Headroom's.
type daemon struct {
	url string
	// half is the half of the run in which it is never killed.
	half int
	// onNode says that it keeps state on the state disk, and has no reason ever to exit.
	onNode bool
}

func daemons() map[lab.Component]daemon {
	return map[lab.Component]daemon{
		lab.Proxy:          {url: lab.ProxyURL, half: 0, onNode: true},
		lab.Manager:        {url: lab.ManagerURL, half: 0},
		lab.Descheduler:    {url: lab.DeschedulerURL, half: 0},
		yarnOperator:       {url: "http://127.0.0.1:9321", half: 0},
		yarnCopilot:        {url: "http://127.0.0.1:9322", half: 1},
		lab.Koordlet:       {url: lab.KoordletURL, half: 1, onNode: true},
		lab.KoordScheduler: {url: lab.KoordSchedulerURL, half: 1},
	}
}

func components() []lab.Component { return append(lab.Components(), yarnOperator, yarnCopilot) }

// ours lists the daemons that match, in a fixed order.
func ours(match func(daemon) bool) []lab.Component {
	return slices.DeleteFunc(components(), func(c lab.Component) bool {
		d, ok := daemons()[c]
		return !ok || !match(d)
	})
}

func nodeDaemons() []lab.Component { return ours(func(d daemon) bool { return d.onNode }) }

func halves() (spared [2][]lab.Component) {
	for half := range spared {
		spared[half] = ours(func(d daemon) bool { return d.half == half })
	}
	return spared
}

func stateDir(c lab.Component) string { return filepath.Join(stateDisk, string(c)) }

func labOptions() lab.Options {
	options := lab.Options{Prebuilt: true, NRI: true, Colocation: lab.GenerousColocation, Args: map[lab.Component][]string{}}
	for _, c := range nodeDaemons() {
		options.Args[c] = []string{"--state-dir=" + stateDir(c)}
	}
	options.Args[lab.Koordlet] = append(options.Args[lab.Koordlet], "--nvidia-smi=/not/installed")
	options.Files = map[string]string{schedulerConfigFile: schedulerConfig}
	options.Args[lab.KoordScheduler] = []string{"--config=" + schedulerConfigFile}
	// It would exit with its lease at each outage of the API server, and never live long enough to grow.
	options.Args[lab.Manager] = []string{"--enable-leader-election=false"}
	return options
}

// equip gives the lab its state disk, and GPUs that exist only as the files in which NVIDIA's driver lists them.
func (s *soak) equip(ctx context.Context) error {
	for _, c := range nodeDaemons() {
		if err := s.Stop(ctx, c); err != nil {
			return err
		}
	}
	err := s.Inside(func() error {
		return errors.Join(
			unix.Mount("tmpfs", stateDisk, "tmpfs", 0, fmt.Sprintf("size=%d,mode=700", stateDiskBytes)),
			unix.Mount("tmpfs", "/proc/driver", "tmpfs", 0, "size=1m"))
	})
	if err != nil {
		return fmt.Errorf("mount the lab's state disk and GPU list: %w", err)
	}
	for minor := range gpus {
		information := fmt.Sprintf("Model: Stand-in\nGPU UUID: GPU-0000000%[1]d\nDevice Minor: %[1]d\n", minor)
		err = errors.Join(err, s.WriteFile(fmt.Sprintf("/proc/driver/nvidia/gpus/ffff:0%d:00.0/information", minor), []byte(information)))
	}
	for _, c := range nodeDaemons() {
		err = errors.Join(err, s.Start(ctx, c))
	}
	return err
}

// filesUnder lists the files below a directory of the lab, by their paths from outside, with their sizes.
func (s *soak) filesUnder(dir string) map[string]int64 {
	files := map[string]int64{}
	_ = filepath.Walk(s.Path(dir), func(path string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			files[path] = info.Size()
		}
		return nil // files come and go
	})
	return files
}
