package koordlet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"headroom.dev/headroom/internal/audit"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/koordlet/internal/apply"
	"headroom.dev/headroom/koordlet/internal/apply/cgroupknobs"
	"headroom.dev/headroom/koordlet/internal/apply/diskknobs"
	"headroom.dev/headroom/koordlet/internal/apply/hostknobs"
	"headroom.dev/headroom/koordlet/internal/apply/netshape"
	"headroom.dev/headroom/koordlet/internal/apply/processknobs"
	"headroom.dev/headroom/koordlet/internal/apply/resctrl"
	"headroom.dev/headroom/koordlet/internal/apply/scopes"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/cold"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
	"headroom.dev/headroom/koordlet/internal/report/inspector"
)

// policies lists every policy. Where two set the same value, the later one wins.
func policies(protection policy.Policy) []policy.Policy {
	return []policy.Policy{
		policy.Resources,
		policy.HostApplications,
		policy.GroupIdentity,
		policy.CoreScheduling,
		policy.KernelBurst,
		policy.QuotaBurst(),
		policy.MemoryQoS,
		policy.OOMOrder,
		policy.CacheAllocation,
		policy.DiskQoS,
		policy.NetworkQoS,
		policy.System,
		protection,
	}
}

func knobs(mount cgroup.Mount, o *options) writer.Knobs {
	all := writer.Knobs{}
	for _, some := range []writer.Knobs{
		cgroupknobs.New(mount),
		diskknobs.New(mount, o.procRoot, o.sysRoot),
		processknobs.New(mount, o.procRoot),
		resctrl.New(mount, o.sysRoot),
		netshape.New(mount, o.procRoot),
		hostknobs.New(o.procRoot, o.sysRoot),
	} {
		maps.Copy(all, some)
	}
	return all
}

// kernel is the right to change the node, which one process has at a time.
type kernel struct {
	lock   *os.File
	mount  cgroup.Mount
	knobs  writer.Knobs
	writer *writer.Writer
	trail  *inspector.Trail
	// journalErr says why earlier changes are unknown.
	journalErr error
}

// journals puts a copy in memory, where a full or failing disk does not reach it. A reboot voids both alike.
func (o *options) journals() []string {
	return []string{filepath.Join(o.runDir, "journal.json"), filepath.Join(o.stateDir, "journal.json")}
}

func openKernel(log *slog.Logger, o *options) (*kernel, error) {
	mount, err := cgroup.Detect(o.cgroupRoot)
	if err != nil {
		return nil, err
	}
	bootID, err := os.ReadFile(filepath.Join(o.procRoot, "sys/kernel/random/boot_id"))
	if err != nil {
		return nil, fmt.Errorf("%w; point --proc-root-dir at the host's /proc", err)
	}
	lock, err := daemon.Lock(filepath.Join(o.stateDir, "lock"))
	if errors.Is(err, daemon.ErrInUse) {
		return nil, fmt.Errorf("a koordlet is running with --state-dir %s; stop it first", o.stateDir)
	}
	if err != nil {
		return nil, fmt.Errorf("--state-dir: %w", err)
	}
	if err := os.MkdirAll(o.runDir, 0o700); err != nil {
		log.Warn("the journal will have no second copy; check --run-dir", "error", err)
	}
	k := &kernel{lock: lock, mount: mount, knobs: knobs(mount, o), trail: &inspector.Trail{Log: audit.New(log, o.stateDir)}}
	k.writer, k.journalErr = writer.New(log, writer.Options{
		Knobs: k.knobs, Journals: o.journals(), BootID: strings.TrimSpace(string(bootID)), DryRun: o.dryRun,
		Audit: k.trail.Record,
	})
	return k, nil
}

func (k *kernel) close() {
	k.trail.Flush()
	_ = k.lock.Close()
}

// probe finds the controls that policies choose between. The root cgroup lacks most files, so it looks in kubepods.
func (k *kernel) probe(snapshot *inventory.Snapshot) setting.Kernel {
	has := func(control setting.Control, item string) bool {
		_, err := k.knobs[control].Read(setting.Key{Control: control, Cgroup: snapshot.Layout.Kubepods, Item: item})
		return err == nil
	}
	_, reclaimErr := os.Stat(filepath.Join(k.mount.Dir(cgroup.Memory, cgroup.Root), "memory.reclaim"))
	return setting.Kernel{
		MemoryReclaim:    reclaimErr == nil,
		GroupIdentity:    has(setting.CPUIdentity, ""),
		MemoryWatermarks: has(setting.MemoryFile, "wmark_ratio"),
		OOMPriority:      has(setting.MemoryFile, "use_priority_oom"),
		DiskLimitsNest:   k.mount.Version() == cgroup.V2,
	}
}

// release does for a koordlet that was killed what one that is stopped does itself.
func release(_ context.Context, log *slog.Logger, o *options) error {
	k, err := openKernel(log, o)
	if err != nil {
		return err
	}
	defer k.close()
	return errors.Join(k.journalErr, writer.Join(k.writer.ReleaseTransient()))
}

func restore(ctx context.Context, log *slog.Logger, o *options) error {
	if o.dryRun {
		return errors.New("restore has no --dry-run; the values that it would put back are listed in journal.json in --state-dir")
	}
	absent := func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, os.ErrNotExist)
	}
	if absent(o.stateDir) && absent(o.runDir) {
		return o.hooks.unregister() // it never ran
	}
	k, err := openKernel(log, o)
	if err != nil {
		return err
	}
	defer k.close()
	held := k.writer.Held()
	err = errors.Join(o.hooks.unregister(), k.journalErr, apply.Restore(k.writer), cold.StopKdamond(o.procRoot, o.sysRoot, o.stateDir))
	// Only a warning: a koordlet in a pod cannot reach systemd, and another try would find nothing to do.
	if err := scopes.Sync(ctx, k.mount, held); err != nil {
		log.Warn("at its next daemon-reload, systemd may give running containers the values that they started with", "error", err)
	}
	return err
}
