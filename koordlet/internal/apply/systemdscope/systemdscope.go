// Package systemdscope makes restored values last under the systemd cgroup driver.
//
// The runtime gives systemd a container's resources, with the changes made by the koordlet's runtime hooks, as
// properties of a scope unit. systemd writes them to the cgroup again at each daemon-reload. A running koordlet repairs
// that, but after `koordlet restore` none is running, so the properties have to change.
package systemdscope

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/cgroupfile"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Sync copies the kernel's current values into the scope units, for those keys that are unit properties.
func Sync(ctx context.Context, mount cgroup.Mount, keys []setting.Key) error {
	var errs []error
	updates := map[cgroup.Path][]systemd.Property{}
	for _, key := range keys {
		if key.Control == setting.CPUIdle {
			key.Control = setting.CPUShares // the koordlet's hook set a weight, which cpu.idle then replaced
		}
		source, isProperty := unitProperties(mount.Version())[key.Control]
		if !isProperty || !strings.HasSuffix(string(key.Cgroup), ".scope") {
			continue
		}
		if property, err := source.read(mount, key.Cgroup); err == nil {
			updates[key.Cgroup] = append(updates[key.Cgroup], property)
		} else if !cgroup.Gone(err) {
			errs = append(errs, fmt.Errorf("%s: %w", key, err))
		}
	}
	if len(updates) == 0 {
		return errors.Join(errs...)
	}

	manager, err := systemd.NewSystemdConnectionContext(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer manager.Close()
	for scope, properties := range updates {
		// Any change makes systemd rewrite all its values, which would reset the memory.oom.group that the kubelet set.
		oomGroup := cgroupfile.File{Mount: mount, Controller: cgroup.Memory, Name: "memory.oom.group"}
		grouped, readErr := oomGroup.Read(scope)
		err := manager.SetUnitPropertiesContext(ctx, scope.Name(), true, properties...)
		if err == nil && readErr == nil {
			err = oomGroup.Write(scope, grouped)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", scope, err))
		}
	}
	return errors.Join(errs...)
}

// unitProperty pairs a unit's property with the files that systemd derives from it.
type unitProperty struct {
	property   string
	controller cgroup.Controller
	files      []string
	// value converts the space-separated fields of those files to the property's value.
	value func(words []string) (dbus.Variant, error)
}

// unitProperties covers what a hook can set when a container is created. On v1, systemd leaves cpusets alone.
func unitProperties(version cgroup.Version) map[setting.Control]unitProperty {
	if version == cgroup.V1 {
		return map[setting.Control]unitProperty{
			setting.CPUShares: {"CPUShares", cgroup.CPU, []string{"cpu.shares"}, plainNumber},
			setting.CPUQuota: {
				"CPUQuotaPerSecUSec", cgroup.CPU, []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}, perSecond,
			},
			setting.MemoryLimit: {"MemoryLimit", cgroup.Memory, []string{"memory.limit_in_bytes"}, plainNumber},
		}
	}
	return map[setting.Control]unitProperty{
		setting.CPUShares:   {"CPUWeight", cgroup.CPU, []string{"cpu.weight"}, plainNumber},
		setting.CPUQuota:    {"CPUQuotaPerSecUSec", cgroup.CPU, []string{"cpu.max"}, perSecond},
		setting.MemoryLimit: {"MemoryMax", cgroup.Memory, []string{"memory.max"}, plainNumber},
		setting.CPUs:        {"AllowedCPUs", cgroup.CPUSet, []string{"cpuset.cpus"}, bitmask},
		setting.Mems:        {"AllowedMemoryNodes", cgroup.CPUSet, []string{"cpuset.mems"}, bitmask},
	}
}

func (m unitProperty) read(mount cgroup.Mount, scope cgroup.Path) (systemd.Property, error) {
	var words []string
	for _, name := range m.files {
		text, err := cgroupfile.File{Mount: mount, Controller: m.controller, Name: name}.Read(scope)
		if err != nil {
			return systemd.Property{}, err
		}
		words = append(words, strings.Split(text, " ")...)
	}
	value, err := m.value(words)
	return systemd.Property{Name: m.property, Value: value}, err
}

const infinity uint64 = math.MaxUint64

func number(word string) (uint64, error) {
	if word == setting.Max || word == "-1" {
		return infinity, nil
	}
	return strconv.ParseUint(word, 10, 64)
}

func plainNumber(words []string) (dbus.Variant, error) {
	n, err := number(words[0])
	return dbus.MakeVariant(n), err
}

// perSecond converts a CFS quota and its period to microseconds of CPU time per second.
func perSecond(words []string) (dbus.Variant, error) {
	quota, err := number(words[0])
	if err != nil || quota == infinity {
		return dbus.MakeVariant(quota), err
	}
	period, err := number(words[len(words)-1])
	// systemd stores whole percents and would round down. The runtime rounds up, too.
	const percent = 10_000 // microseconds per second
	percents := math.Ceil(float64(quota) * 100 / float64(period))
	return dbus.MakeVariant(uint64(percents) * percent), err
}

// bitmask takes a list such as 0-3,8, and gives a bit for each member.
func bitmask(words []string) (dbus.Variant, error) {
	set, err := cpuset.Parse(words[0])
	bits := []byte{}
	for _, member := range set.List() {
		for len(bits) <= member/8 {
			bits = append(bits, 0)
		}
		bits[member/8] |= 1 << (member % 8)
	}
	return dbus.MakeVariant(bits), err
}
