package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/descheduler/internal/plan"
	"headroom.dev/headroom/internal/yamlfile"
)

// spelledOut states what Koordinator's files do: the binding addresses, the default plugins, and each args' kind.
const spelledOut = fixture.Header + `
enableProfiling: true
metricsBindAddress: 0.0.0.0:10251
leaderElection: {leaderElect: true, leaseDuration: 15s, resourceLock: leases, resourceName: koord-descheduler}
deschedulingInterval: 10s
profiles:
- name: koord-descheduler
  plugins:
    deschedule: {disabled: [{name: "*"}]}
    balance: {enabled: [{name: LowNodeLoad}]}
    evict: {disabled: [{name: "*"}], enabled: [{name: MigrationController}]}
  pluginConfig:
  - {name: MigrationController, args: {apiVersion: descheduler/v1alpha2, kind: MigrationControllerArgs, evictionPolicy: Eviction, evictQPS: "2.5"}}
  - {name: RemoveDuplicates, args: {}}
  - name: LowNodeLoad
    args:
      apiVersion: descheduler/v1alpha2
      kind: LowNodeLoadArgs
      lowThresholds: {cpu: 20, memory: 30}
      highThresholds: {cpu: 50, memory: 60}
      anomalyCondition: {consecutiveAbnormalities: 2}
      nodePools: [{name: gpu, highThresholds: {cpu: 80}}]
`

func load(t testing.TB, text string) (*config.Config, error) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path)
}

func example(t testing.TB) string {
	text, err := os.ReadFile("testdata/example.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAFileAsKoordinatorWritesIt(t *testing.T) {
	c, err := load(t, spelledOut)
	if err != nil {
		t.Fatal(err)
	}
	pool := c.Profiles[0].LowNodeLoad.NodePools[0]
	if *pool.High.CPU != 80 || *pool.Low.CPU != 20 || pool.Anomaly.ConsecutiveAbnormalities != 2 || pool.Anomaly.ConsecutiveNormalities != 3 {
		t.Errorf("the pool has not inherited what it leaves out: %+v", pool)
	}
	if c.Migration.EvictionsPerSecond() != 2.5 || c.Migration.MaxMigratingPerNode != 2 || len(c.Notices) != 3 {
		t.Errorf("got %+v and notices %q", c.Migration, c.Notices)
	}
}

func TestOneRoundCannotSeeSustainedHeat(t *testing.T) {
	const once = "anomalyCondition: {consecutiveAbnormalities: 1}"
	for args, want := range map[string]int{"": 1, once: 0, once + ", nodePools: [{anomalyCondition: {consecutiveAbnormalities: 2}}]": 1} {
		if c := fixture.Config("deschedulingInterval: 0s", "LowNodeLoad {highThresholds: {cpu: 50}, "+args+"}"); len(c.Notices) != want {
			t.Errorf("%q: got notices %q", args, c.Notices)
		}
	}
}

func TestWaysOfSavingGiveTheSameResult(t *testing.T) {
	text := example(t)
	want, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	for name, variant := range map[string]string{
		"CRLF and BOM":   "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"markers":        "# ours\n---\n" + text + "---\n",
		"in a ConfigMap": "apiVersion: v1\nkind: ConfigMap\ndata:\n  koord-descheduler-config: |\n    " + strings.ReplaceAll(text, "\n", "\n    "),
	} {
		if got, err := load(t, variant); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	plugin := func(plugins ...string) string { return fixture.File("", plugins...) }
	for text, want := range map[string]string{
		"": "empty",
		fixture.Header + "#" + strings.Repeat("x", yamlfile.MaxBytes):                                           "over the limit",
		fixture.Header + "x: " + strings.Repeat("[", 20_000):                                                    "depth",
		"apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy":                                             "kind: DeschedulerConfiguration",
		fixture.Header + "dryrun: true":                                                                         `unknown field "dryrun"`,
		fixture.Header + "deschedulingInterval: 60":                                                             "deschedulingInterval",
		fixture.Header + "deschedulingInterval: 1 minute":                                                       `deschedulingInterval: it is written as "1 minute"`,
		fixture.Header + "maxNoOfPodsToEvictTotal: -1":                                                          "maxNoOfPodsToEvictTotal",
		fixture.Header + "timeWindows: [{start: 9am, end: '10:00'}]":                                            "timeWindows[0].start",
		fixture.Header + "timeWindows: [{timeZone: Berlin}]":                                                    "Europe/Berlin",
		fixture.Header + "timeWindows: [{days: [Mon-Fri]}]":                                                     "days",
		fixture.Header + "profiles: [{plugins: {evict: {disabled: [{name: '*'}]}}}]":                            "set dryRun",
		fixture.Header + "profiles: [{plugins: {evict: {enabled: [{name: DefaultEvictor}]}}}]":                  "EvictDirectly",
		fixture.Header + "dryRun: 'true'":                                                                       "dryRun: it is written as a string, and must be true or false",
		plugin("LowNodeLoad {nodePools: [{}, {anomalyCondition: {timeout: 1d}}]}"):                              "nodePools[1].anomalyCondition.timeout: ",
		"{kind: ConfigMap, data: {koord-descheduler-config: 'kind: ConfigMap'}}":                                "kind: DeschedulerConfiguration",
		plugin("RemoveDuplicates {}"):                                                                           "RemoveDuplicates is not supported",
		plugin("lownodeload {}"):                                                                                "the policies are LowNodeLoad",
		plugin("LowNodeLoad {}"):                                                                                "highThresholds: give them",
		plugin("LowNodeLoad {highThresholds: {cpu: 101}}"):                                                      "highThresholds.cpu: 101",
		plugin("LowNodeLoad {highThresholds: {pods: 50}}"):                                                      `"highThresholds.pods"`,
		plugin("LowNodeLoad {highThresholds: {cpu: 50}, lowThresholds: {cpu: 60}}"):                             "60 is above",
		plugin("LowNodeLoad {nodePools: [{name: a}]}"):                                                          "nodePools[0].highThresholds",
		plugin("LowNodeLoad {}", "NodeUtilizationThreshold {}"):                                                 "enabled twice",
		plugin("PodLifeTime {}"):                                                                                "maxPodLifeTimeSeconds",
		plugin("PodLifeTime {kind: LowNodeLoadArgs}"):                                                           "is not PodLifeTimeArgs",
		plugin("RemoveFailedPods {namespaces: {include: [a], exclude: [b]}}"):                                   "not both",
		plugin("RemoveFailedPods {labelSelector: {app: web}}"):                                                  `"labelSelector.app"`,
		plugin("MigrationController {evictionPolicy: Delete}"):                                                  "disruption budgets",
		plugin("MigrationController {maxMigratingPerWorkload: many}"):                                           "maxMigratingPerWorkload",
		plugin("MigrationController {defaultDeleteOptions: {dryRun: [All]}}"):                                   "defaultDeleteOptions",
		plugin("MigrationController {objectLimiters: {workload: {maxMigrating: 1}}}"):                           "objectLimiters.workload.duration",
		strings.Replace(spelledOut, "profiles:", "profiles:\n- pluginConfig: [{name: MigrationController}]", 1): "give its args once",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestWindows(t *testing.T) {
	windows := fixture.Config(`timeWindows: [{days: [saturday], start: "22:00", end: "04:00", timeZone: Europe/Berlin}, {days: [Mon], start: "00:00", end: "24:00"}]`).TimeWindows
	for at, want := range map[string]time.Duration{
		"2026-03-21T20:59:59Z": 0,
		"2026-03-21T21:00:00Z": 6 * time.Hour,
		"2026-03-28T21:00:00Z": 5 * time.Hour, // the clocks go forward
		"2026-03-22T02:59:30Z": 30 * time.Second,
		"2026-03-22T21:00:00Z": 0,
		"2026-03-23T00:00:00Z": 24 * time.Hour,
	} {
		now, _ := time.Parse(time.RFC3339, at)
		if got := windows.OpenFor(now, 48*time.Hour); got != want {
			t.Errorf("at %s it is open for %v, want %v", at, got, want)
		}
	}
}

func TestDefaultShares(t *testing.T) {
	for replicas, want := range map[int]int{0: 1, 3: 1, 4: 2, 10: 2, 11: 2, 39: 3, 100: 10} {
		if got := new(config.Share).Of(replicas); got != want {
			t.Errorf("%d replicas: got %d, want %d", replicas, got, want)
		}
	}
}

// Whatever is accepted can be planned with.
func FuzzParse(f *testing.F) {
	f.Add(example(f))
	f.Add(spelledOut)
	cluster := fixture.New("a", "b")
	cluster.Add("web-1", "a", 4000, 100)
	cluster.Add("web-2", "a", 5000, 100)
	snapshot := cluster.Snapshot()
	f.Fuzz(func(_ *testing.T, text string) {
		if c, err := config.Parse([]byte(text)); err == nil {
			plan.Make(c, snapshot, nil)
		}
	})
}
