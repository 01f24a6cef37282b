// Package config reads a DeschedulerConfiguration.
package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/strictjson"
	"headroom.dev/headroom/internal/yamlfile"
)

const (
	// Name is that of the ConfigMap that contains the file, and of its key.
	Name = "koord-descheduler-config"
	// Namespace is that of the ConfigMap and the lease, unless the chart was told otherwise.
	Namespace = "koordinator-system"

	apiVersion = "descheduler/v1alpha2"
	kind       = "DeschedulerConfiguration"
	// maxEntries bounds the profiles, and the node pools of each, since every node is matched against them.
	maxEntries = 100
)

// Config is a checked file with its defaults filled in.
type Config struct {
	Settings
	Migration Migration `json:"migration"`
	Profiles  []Profile `json:"profiles"`
	// Notices tell the operator where the file was not taken literally, or seems not to say what was meant.
	Notices []string `json:"notices,omitempty"`
}

// Settings are the file's top-level fields.
type Settings struct {
	// Interval is the time between rounds. Zero means one round only.
	Interval     metav1.Duration `json:"deschedulingInterval"`
	DryRun       bool            `json:"dryRun"`
	NodeSelector Selector        `json:"nodeSelector,omitzero"`
	// TimeWindows apply to the profiles that have none.
	TimeWindows Windows `json:"timeWindows,omitempty"`
	// The most moves in one round. Nil is no limit.
	MaxPerNode      *uint32 `json:"maxNoOfPodsToEvictPerNode,omitempty"`
	MaxPerNamespace *uint32 `json:"maxNoOfPodsToEvictPerNamespace,omitempty"`
	MaxTotal        *uint32 `json:"maxNoOfPodsToEvictTotal,omitempty"`

	LeaderElection   LeaderElection   `json:"leaderElection"`
	ClientConnection ClientConnection `json:"clientConnection"`
}

// LeaderElection names and times the lease.
type LeaderElection struct {
	LeaderElect       bool            `json:"leaderElect"`
	LeaseDuration     metav1.Duration `json:"leaseDuration"`
	RenewDeadline     metav1.Duration `json:"renewDeadline"`
	RetryPeriod       metav1.Duration `json:"retryPeriod"`
	ResourceLock      string          `json:"resourceLock"`
	ResourceName      string          `json:"resourceName"`
	ResourceNamespace string          `json:"resourceNamespace"`
}

// ClientConnection says how to reach the API server.
type ClientConnection struct {
	Kubeconfig string  `json:"kubeconfig,omitempty"`
	QPS        float32 `json:"qps"`
	Burst      int     `json:"burst"`
	// These two draw a notice.
	ContentType        string `json:"contentType,omitempty"`
	AcceptContentTypes string `json:"acceptContentTypes,omitempty"`
}

type file struct {
	metav1.TypeMeta `json:",inline"`
	Settings
	Profiles []writtenProfile `json:"profiles"`

	HealthzBindAddress        string `json:"healthzBindAddress"`
	MetricsBindAddress        string `json:"metricsBindAddress"`
	EnableProfiling           bool   `json:"enableProfiling"`
	EnableContentionProfiling bool   `json:"enableContentionProfiling"`
}

// Default has no policy, so only users' own jobs move pods.
func Default() *Config {
	return &Config{
		Settings: Settings{
			Interval: duration(time.Minute),
			LeaderElection: LeaderElection{
				LeaderElect:   true,
				LeaseDuration: duration(15 * time.Second),
				RenewDeadline: duration(10 * time.Second),
				RetryPeriod:   duration(2 * time.Second),
				ResourceLock:  "leases", ResourceName: "koord-descheduler", ResourceNamespace: Namespace,
			},
			ClientConnection: ClientConnection{QPS: 50, Burst: 100},
		},
		Migration: defaultMigration(),
	}
}

func duration(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }

// Load reads a file.
func Load(path string) (*Config, error) {
	text, err := yamlfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	c, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Parse reads a DeschedulerConfiguration in YAML or JSON, or the manifest of a ConfigMap that contains one.
func Parse(text []byte) (*Config, error) { return parse(text, true) }

func parse(text []byte, mayBeWrapped bool) (*Config, error) {
	document, err := yamlfile.ToJSON(text)
	if err != nil {
		return nil, err
	}
	var wrapper corev1.ConfigMap
	if json.Unmarshal(document, &wrapper) == nil && wrapper.Kind == "ConfigMap" && mayBeWrapped {
		return FromConfigMap(&wrapper)
	}
	if wrapper.Kind != kind || wrapper.APIVersion != apiVersion {
		return nil, fmt.Errorf("the file must say apiVersion: %s and kind: %s, not %.40q and %.40q",
			apiVersion, kind, wrapper.APIVersion, wrapper.Kind)
	}
	c := Default()
	written := file{Settings: c.Settings}
	if err := strictjson.Decode(document, &written); err != nil {
		return nil, err
	}
	c.Settings = written.Settings
	if err := c.check(); err != nil {
		return nil, err
	}
	c.noticeIf(written.HealthzBindAddress+written.MetricsBindAddress != "",
		"healthzBindAddress and metricsBindAddress have no effect; use --addr")
	c.noticeIf(written.EnableProfiling || written.EnableContentionProfiling,
		"enableProfiling and enableContentionProfiling have no effect")
	c.noticeIf(c.ClientConnection.ContentType+c.ClientConnection.AcceptContentTypes != "",
		"clientConnection.contentType and acceptContentTypes have no effect")
	c.noticeWholeDays(c.TimeWindows)
	if err := c.addProfiles(written.Profiles); err != nil {
		return nil, err
	}
	return c, nil
}

// FromConfigMap parses the key Name.
func FromConfigMap(configMap *corev1.ConfigMap) (*Config, error) {
	c, err := parse([]byte(configMap.Data[Name]), false)
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s, key %s: %w", configMap.Name, Name, err)
	}
	return c, nil
}

func (s *Settings) check() error {
	return cmp.Or(
		refuseIf(s.Interval.Duration != 0 && s.Interval.Duration < 100*time.Millisecond,
			"deschedulingInterval: %v is under 100ms", s.Interval.Duration),
		refuseIf(s.LeaderElection.ResourceLock != "leases",
			"leaderElection.resourceLock: %.40q is not supported; write leases", s.LeaderElection.ResourceLock),
		refuseIf(s.ClientConnection.QPS <= 0 || s.ClientConnection.Burst <= 0, "clientConnection: qps and burst must be above 0"),
		s.NodeSelector.compile("nodeSelector"), s.TimeWindows.compile())
}

func (c *Config) noticeIf(applies bool, format string, values ...any) {
	if applies {
		c.Notices = append(c.Notices, fmt.Sprintf(format, values...))
	}
}

func refuseIf(wrong bool, format string, values ...any) error {
	if wrong {
		return fmt.Errorf(format, values...)
	}
	return nil
}
