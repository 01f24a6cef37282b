package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"headroom.dev/headroom/internal/atomicfile"
)

// A koordlet turns off the scheduler's SIS_UTIL, which is one setting for the whole machine.
const (
	// SISUtilSysctl is where some kernels have it. A sandbox covers that with a plain file.
	SISUtilSysctl = "/proc/sys/kernel/sched_sis_util"
	// schedFeatures is where stock kernels have it. A sandbox has no debugfs.
	schedFeatures = debugfsMount + "/sched/features"
	debugfsMount  = "/sys/kernel/debug"

	sharedSettingFile = "shared-setting.json"
)

// Setting is a file of the machine's, and the text that gives it its value. The zero Setting is none.
type Setting struct {
	Path  string `json:"path"`
	Value string `json:"value"`
}

// ReadSISUtil returns the machine's SIS_UTIL, or the zero Setting if that cannot be reached.
func ReadSISUtil() Setting {
	if text, err := os.ReadFile(SISUtilSysctl); err == nil {
		return Setting{Path: SISUtilSysctl, Value: strings.TrimSpace(string(text))}
	}
	text, _ := os.ReadFile(schedFeatures)
	for _, value := range []string{"SIS_UTIL", "NO_SIS_UTIL"} {
		if slices.Contains(strings.Fields(string(text)), value) {
			return Setting{Path: schedFeatures, Value: value}
		}
	}
	return Setting{}
}

type settingRecord struct {
	Version int `json:"version"`
	Setting
}

// recordShared notes the value to restore, before anything runs that could change it.
func recordShared(name string, setting Setting) error {
	if setting.Path == "" {
		return nil
	}
	parent, err := lockParent()
	if err != nil {
		return err
	}
	defer parent.Close()
	// A second sandbox would take the first one's change for the machine's own value.
	dirs, _ := filepath.Glob(dirOf("*"))
	for _, dir := range dirs {
		if other, _ := loadShared(dir); other.Path == setting.Path {
			return fmt.Errorf("the lab in %s may change %s: wait until it has ended", dir, setting.Path)
		}
	}
	encoded, err := json.Marshal(settingRecord{Version: recordVersion, Setting: setting})
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dirOf(name), sharedSettingFile), encoded, 0o600)
}

// Shared returns the setting that the sandbox may change, with the value that will be restored.
func (s *Sandbox) Shared() (Setting, error) { return loadShared(s.Dir) }

func loadShared(dir string) (Setting, error) {
	path := filepath.Join(dir, sharedSettingFile)
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Setting{}, nil
	} else if err != nil {
		return Setting{}, err
	}
	var saved settingRecord
	if err := json.Unmarshal(encoded, &saved); err != nil || saved.Version != recordVersion {
		return Setting{}, fmt.Errorf("%s is damaged or from another release: restore the setting that it names, and remove it", path)
	}
	return saved.Setting, nil
}

// restoreShared must follow the end of the sandbox's last process, which could change the setting again.
func restoreShared(dir string) error {
	setting, err := loadShared(dir)
	if err != nil || setting.Path == "" {
		return err
	}
	text, err := os.ReadFile(setting.Path)
	// The file may have gone with a reboot, which has also reset the value.
	if errors.Is(err, fs.ErrNotExist) || slices.Contains(strings.Fields(string(text)), setting.Value) {
		return nil
	}
	return os.WriteFile(setting.Path, []byte(setting.Value), 0)
}

// sisUtil hides the machine's setting, unless it is the shared one.
func (m *mounter) sisUtil(shared Setting) {
	if shared.Path == schedFeatures {
		m.mount("debugfs", debugfsMount, "debugfs", 0, "")
	}
	if shared.Path != SISUtilSysctl {
		m.cover(SISUtilSysctl, "1")
	}
}
