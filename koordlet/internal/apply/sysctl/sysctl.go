// Package sysctl reads and writes node-wide settings: sysctls, sysfs files and the kernel's CPU scheduler features.
package sysctl

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// New returns the accessors for sysctls, sysfs files and CPU scheduler features.
func New(procRoot, sysRoot string) writer.Accessors {
	return writer.Accessors{
		setting.Sysctl:       filesUnder(filepath.Join(procRoot, "sys")),
		setting.SysFile:      filesUnder(sysRoot),
		setting.SchedFeature: schedFeatures(filepath.Join(sysRoot, "kernel/debug/sched/features")),
	}
}

func read(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s is %w", path, writer.ErrUnsupported)
	}
	return strings.TrimSpace(string(data)), err
}

func filesUnder(root string) writer.Accessor {
	return writer.Accessor{
		Read: func(key setting.Key) (string, error) { return read(filepath.Join(root, key.Item)) },
		Write: func(key setting.Key, text string) error {
			return os.WriteFile(filepath.Join(root, key.Item), []byte(text), 0)
		},
	}
}

// schedFeatures reads a list in which each feature stands as NAME or NO_NAME.
func schedFeatures(path string) writer.Accessor {
	return writer.Accessor{
		Read: func(key setting.Key) (string, error) {
			text, err := read(path)
			listed := strings.Fields(text)
			switch {
			case err != nil:
				return "", err
			case slices.Contains(listed, "NO_"+key.Item):
				return "false", nil
			case slices.Contains(listed, key.Item) && !strings.HasPrefix(key.Item, "NO_"):
				return "true", nil
			default:
				return "", fmt.Errorf("that feature is %w", writer.ErrUnsupported)
			}
		},
		Write: func(key setting.Key, text string) error {
			if text == "false" {
				return os.WriteFile(path, []byte("NO_"+key.Item), 0)
			}
			return os.WriteFile(path, []byte(key.Item), 0)
		},
	}
}
