package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/sandbox"
)

const (
	shipped = `{"enable": true}`
	// generous admits batch pods. The kubelet reserves most of the machine's memory, so the shipped settings lend none.
	generous = `{"enable": true, "cpuReclaimThresholdPercent": 400, "memoryReclaimThresholdPercent": 200}`
)

// configureAsShipped leaves every strategy at its default, but for -config.
func (b *bench) configureAsShipped() {
	for _, key := range strategyKeys() {
		b.setConfig(key, b.overlay[key])
	}
}

func (b *bench) lendAsShipped() {
	b.setConfig(colocationKey, cmp.Or(b.overlay[colocationKey], shipped))
}

// startKoordlet reports whether it had to.
func (b *bench) startKoordlet() bool {
	if !b.koordletStopped {
		_, err := b.PID(lab.Koordlet)
		b.must(err)
		return false
	}
	b.must(b.Start(b.ctx, lab.Koordlet))
	b.koordletStopped = false
	return true
}

// stopKoordlet leaves the node as it is without Headroom.
func (b *bench) stopKoordlet() {
	if b.koordletStopped {
		return
	}
	b.must(b.Stop(b.ctx, lab.Koordlet))
	b.koordletStopped = true
	_, err := b.Exec(b.ctx, "koordlet", "restore")
	b.must(err)
	own, err := b.SharedSetting()
	b.must(err)
	if now := sandbox.ReadSISUtil(); own.Path != "" && now != own {
		b.must(fmt.Errorf("after `koordlet restore` %s is %s, and the machine's own value is %s", own.Path, now.Value, own.Value))
	}
}

// signalControlPlane pauses or resumes the programs that a real node does not run.
func (b *bench) signalControlPlane(signal syscall.Signal) {
	components := []lab.Component{lab.Manager, lab.Scheduler, lab.ControllerManager, lab.APIServer, lab.Etcd}
	if b.pauseKubelet {
		components = append(components, lab.Kubelet, lab.Containerd)
	}
	for _, c := range components {
		b.must(b.Signal(c, signal))
	}
}

// keepState saves what the koordlet says now.
func (b *bench) keepState(name string) {
	if b.keep == "" {
		return
	}
	metrics, err := b.PodMetrics(b.ctx)
	b.must(err)
	b.must(b.keepFile(name+".metrics", metrics))
	metric, err := b.NodeMetric(b.ctx)
	b.must(err)
	conditions := fmt.Sprintln("reported at", metric.Status.UpdateTime)
	for _, c := range metric.Status.Conditions {
		conditions += fmt.Sprintf("%s=%s %s: %s\n", c.Type, c.Status, c.Reason, c.Message)
	}
	b.must(b.keepFile(name+".conditions", conditions))
}

func (b *bench) keepLogs() error {
	if b.keep == "" {
		return nil
	}
	audit, _ := filepath.Glob(b.Path("/var/lib/koordlet/audit/*"))
	for _, path := range append(audit, b.LogFile(lab.Koordlet)) {
		if text, err := os.ReadFile(path); err == nil {
			if err := b.keepFile(filepath.Base(path), string(text)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) keepFile(name, text string) error {
	if err := os.MkdirAll(b.keep, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.keep, name), []byte(text), 0o644)
}
