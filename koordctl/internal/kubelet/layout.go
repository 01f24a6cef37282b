// Package kubelet finds a node's kubelet, works out where it gets its runtime endpoint, and plans edits to that.
package kubelet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/unitfile"
)

// DefaultEndpoint is what a kubelet uses when nothing sets one.
const DefaultEndpoint = "unix:///run/containerd/containerd.sock"

const (
	runtimeFlag = "container-runtime-endpoint"
	imageFlag   = "image-service-endpoint"
	runtimeKey  = "containerRuntimeEndpoint"
	imageKey    = "imageServiceEndpoint"

	kubeadmFlagsName    = "kubeadm-flags.env"
	kubeadmInstanceName = "instance-config.yaml"

	maxDropIns = 256
)

// Source is a kind of place that sets an endpoint.
type Source int

// The sources, weakest first.
const (
	// Default stands for no setting at all.
	Default Source = iota
	// KubeadmInstance is read only by kubeadm, which merges it into the config file at each upgrade.
	KubeadmInstance
	ConfigFile
	DropIn
	Flag
)

// Setting is one place that sets the runtime endpoint or the image endpoint.
type Setting struct {
	Source Source
	// File is empty for a flag, whose text can be spread over several files.
	File  string
	Image bool
	Value string
}

func (s Setting) key() string {
	if s.Image {
		return imageKey
	}
	return runtimeKey
}

func (s Setting) String() string {
	switch {
	case s.Source == Default:
		return "the kubelet's default"
	case s.Source != Flag:
		return s.key() + " in " + s.File
	case s.Image:
		return "the flag --" + imageFlag
	}
	return "the flag --" + runtimeFlag
}

// Layout is how a kubelet is configured.
type Layout struct {
	// Settings are in order, weakest first, and include those that a stronger one hides.
	Settings   []Setting
	ConfigFile string
	ConfigDir  string
	// InstanceFile is kubeadm's, if it exists.
	InstanceFile string
	// Kubeconfig is empty for a kubelet without an API server.
	Kubeconfig string
	RootDir    string
	// NodeName is empty unless a flag sets it.
	NodeName string
	// HealthURL is empty when the health port is off.
	HealthURL string

	files     host.Files
	unitFiles []string
	command   unitfile.Command
	// rest holds all of the configuration but the endpoints, by file, to prove that an edit changed nothing else.
	rest map[string]string
}

// LoadUnit reads the layout that a kubelet will have when systemd next starts it.
func LoadUnit(files host.Files, unitFiles []string) (*Layout, error) {
	command, err := unitfile.Resolve(files, unitFiles)
	if err != nil {
		return nil, err
	}
	if filepath.Base(command.Args[0]) != "kubelet" {
		return nil, fmt.Errorf("its unit runs %s, not the kubelet itself", command.Args[0])
	}
	return load(files, unitFiles, command)
}

// LoadProcess reads the layout of a running kubelet from its flags and its files as they are now.
func LoadProcess(files host.Files, process host.Process) (*Layout, error) {
	return load(files, nil, unitfile.Command{Args: process.Args, Dir: process.Dir})
}

// health is the part of the configuration that places /healthz.
type health struct {
	Port    *int   `json:"healthzPort"`
	Address string `json:"healthzBindAddress"`
}

func load(files host.Files, unitFiles []string, command unitfile.Command) (*Layout, error) {
	process := host.Process{Args: command.Args}
	path := func(flag string) string {
		value, _ := process.Flag(flag)
		switch {
		case value == "":
			return ""
		case filepath.IsAbs(value):
			return filepath.Clean(value)
		}
		return filepath.Join("/", command.Dir, value)
	}
	l := &Layout{
		ConfigFile: path("config"), ConfigDir: path("config-dir"), Kubeconfig: path("kubeconfig"),
		RootDir: cmp.Or(path("root-dir"), "/var/lib/kubelet"),
		files:   files, unitFiles: unitFiles, command: command, rest: map[string]string{},
	}
	if name, _ := process.Flag("hostname-override"); !strings.Contains(name, "%") {
		l.NodeName = strings.ToLower(strings.TrimSpace(name))
	}
	configs, err := l.configFiles()
	if err != nil {
		return nil, err
	}
	var h health
	for _, config := range configs {
		if err := l.readConfig(config, &h); err != nil {
			return nil, err
		}
	}
	l.readFlags()
	l.HealthURL = h.url(process)
	return l, nil
}

func (l *Layout) configFiles() ([]Setting, error) {
	var configs []Setting
	if l.ConfigFile != "" {
		if instance := filepath.Join(filepath.Dir(l.ConfigFile), kubeadmInstanceName); l.files.Exists(instance) {
			l.InstanceFile = instance
			configs = append(configs, Setting{Source: KubeadmInstance, File: instance})
		}
		configs = append(configs, Setting{Source: ConfigFile, File: l.ConfigFile})
	}
	if l.ConfigDir == "" {
		return configs, nil
	}
	dropIns, err := l.files.Walk(l.ConfigDir, ".conf")
	if err != nil {
		return nil, fmt.Errorf("--config-dir: %w", err)
	}
	if len(dropIns) > maxDropIns {
		return nil, fmt.Errorf("%s holds %d drop-ins, over the limit of %d", l.ConfigDir, len(dropIns), maxDropIns)
	}
	for _, path := range dropIns {
		configs = append(configs, Setting{Source: DropIn, File: path})
	}
	return configs, nil
}

// readConfig decodes as the kubelet does: keys are case-sensitive, and the last of a repeated key wins.
func (l *Layout) readConfig(setting Setting, h *health) error {
	data, err := l.files.Read(setting.File)
	if err != nil {
		return err
	}
	if data, err = yaml.YAMLToJSON(data); err != nil {
		return fmt.Errorf("%s: %w", setting.File, err)
	}
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(data, &keys); err != nil {
		return fmt.Errorf("%s is not a KubeletConfiguration: it must be a map of keys", setting.File)
	}
	if setting.Source != KubeadmInstance {
		if string(keys["kind"]) != `"KubeletConfiguration"` || keys["apiVersion"] == nil {
			return fmt.Errorf("%s lacks apiVersion or \"kind: KubeletConfiguration\", and would stop the kubelet from starting",
				setting.File)
		}
		if err := kjson.Unmarshal(data, h); err != nil {
			return fmt.Errorf("%s: %w", setting.File, err)
		}
	}
	for _, setting.Image = range []bool{false, true} {
		raw, isSet := keys[setting.key()]
		if !isSet {
			continue
		}
		setting.Value = ""
		if err := json.Unmarshal(raw, &setting.Value); err != nil {
			return fmt.Errorf("%s must be text such as %s", setting, DefaultEndpoint)
		}
		l.Settings = append(l.Settings, setting)
		delete(keys, setting.key())
	}
	if len(keys) == 0 {
		return nil
	}
	rest, err := json.Marshal(keys)
	l.rest[setting.File] = string(rest)
	return err
}

func (l *Layout) readFlags() {
	var rest []string
	next := 0
	for _, flag := range host.Flags(l.command.Args, runtimeFlag, imageFlag) {
		l.Settings = append(l.Settings, Setting{Source: Flag, Image: flag.Name == imageFlag, Value: flag.Value})
		rest, next = append(rest, l.command.Args[next:flag.Start]...), flag.End
	}
	l.rest[""] = strings.Join(append(rest, l.command.Args[next:]...), "\x00")
}

func (h health) url(process host.Process) string {
	port := strconv.Itoa(ptr.Deref(h.Port, 10248))
	flagPort, _ := process.Flag("healthz-port")
	flagAddress, _ := process.Flag("healthz-bind-address")
	port, address := cmp.Or(flagPort, port), cmp.Or(flagAddress, h.Address)
	if port == "0" {
		return ""
	}
	return host.HealthURL(address, port)
}

// Deciding returns the setting that decides the runtime endpoint.
func (l *Layout) Deciding() Setting {
	for _, setting := range slices.Backward(l.Settings) {
		if !setting.Image && setting.Source != KubeadmInstance {
			return setting
		}
	}
	return Setting{}
}

// Endpoint returns the runtime endpoint that the kubelet would use if it started now.
func (l *Layout) Endpoint() string { return cmp.Or(l.Deciding().Value, DefaultEndpoint) }

// NeedsProxy reports whether the kubelet would fail to start without the proxy.
func (l *Layout) NeedsProxy() bool {
	image := ""
	for _, setting := range l.Settings {
		if setting.Image && setting.Source != KubeadmInstance {
			image = setting.Value
		}
	}
	return l.files.IsProxy(l.Endpoint()) || l.files.IsProxy(image)
}

// Files returns the files that the layout was read from, with any planned edits.
func (l *Layout) Files() host.Files { return l.files }

// AfterKubeadmUpgrade returns the endpoint that "kubeadm upgrade" would leave, or "" where it has no say.
func (l *Layout) AfterKubeadmUpgrade() string {
	deciding, flagsFile := l.Deciding(), l.kubeadmFlagsFile()
	if deciding.Source == DropIn || deciding.Source == Flag && (l.InstanceFile == "" || l.DecidingFile() != flagsFile) {
		return ""
	}
	for _, setting := range l.Settings {
		if setting.Source == KubeadmInstance && !setting.Image {
			return cmp.Or(setting.Value, DefaultEndpoint)
		}
	}
	if l.InstanceFile != "" || flagsFile != "" {
		return DefaultEndpoint
	}
	return ""
}

func (l *Layout) kubeadmFlagsFile() string {
	for _, path := range l.command.Files {
		if filepath.Base(path) == kubeadmFlagsName {
			return path
		}
	}
	return ""
}
