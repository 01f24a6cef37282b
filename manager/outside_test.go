package manager_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

// printed cuts a manifest out of an article, from its first line to its last.
func printed(t *testing.T, article, first, last string) string {
	text := testenv.ReadShared(t, "articles/"+article)
	_, text, _ = strings.Cut(text, first)
	text, _, found := strings.Cut(text, last)
	if !found {
		t.Fatalf("%s no longer has the example that starts %q", article, first)
	}
	return first + text + last + "\n"
}

// missing names the first value of want that got lacks. Field names match in any letter case.
func missing(got, want any, at string) error {
	switch want := want.(type) {
	case map[string]any:
		fields := map[string]any{}
		got, _ := got.(map[string]any)
		for name, value := range got {
			fields[strings.ToLower(name)] = value
		}
		for name, value := range want {
			if err := missing(fields[strings.ToLower(name)], value, at+"."+name); err != nil {
				return err
			}
		}
	default:
		if fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("%s is %v, want %v", at, got, want)
		}
	}
	return nil
}

func TestKoordinatorsManifestsApplyWithNothingLost(t *testing.T) {
	streams := []string{
		printed(t, "mechanisms.txt", "apiVersion: config.koordinator.sh/v1alpha1", "terminationGracePeriodSeconds: 30"),
		printed(t, "v1.4-features.txt", "apiVersion: v1\nkind: ConfigMap", "    # ..."),
	}
	files, _ := filepath.Glob(filepath.Join(testenv.SharedPath(t, "data/manifests"), "*.yaml"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(string(text), "${") {
			streams = append(streams, string(text))
		}
	}

	c := newCluster(t)
	c.start()
	c.addNode("node")
	c.create("NodeResourceTopology", `{topologyPolicies: [None], zones: [], metadata: {name: node, annotations: {
		node.koordinator.sh/cpu-basic-info: '{"cpuModel": "Intel(R) Xeon(R) Platinum 8269CY CPU @ 2.50GHz", "hyperThreadEnabled": true}'}}}`)
	seen := map[string]int{}
	for _, stream := range streams {
		objects, err := controlplane.Decode([]byte(stream))
		c.Must(err)
		for _, written := range objects {
			kind, stored := written.GetKind(), written.DeepCopy()
			switch {
			case kind == "ClusterColocationProfile":
				c.Must(c.api.Create(t.Context(), stored))
				c.Must(differs(stored, "{.spec}", show(written, "{.spec}")))
				c.Must(c.api.Delete(t.Context(), stored))
			case kind == "ConfigMap" && written.GetName() == "slo-controller-config":
				c.Must(c.api.Create(t.Context(), stored))
				c.awaitEffectOf(written)
				c.Must(c.api.Delete(t.Context(), stored))
			case kind == "Pod" && strings.Contains(stream, "qosClass"):
				stored.SetNamespace(c.namespace)
				c.Must(c.api.Create(t.Context(), stored, client.DryRunAll))
			default:
				continue
			}
			seen[written.GetKind()]++
		}
	}
	if seen["ClusterColocationProfile"] < 3 || seen["ConfigMap"] < 5 || seen["Pod"] < 8 {
		t.Errorf("found only %v", seen)
	}
}

// awaitEffectOf waits until every setting in a ConfigMap has reached the node.
func (c *cluster) awaitEffectOf(config *unstructured.Unstructured) {
	data, _, _ := unstructured.NestedStringMap(config.Object, "data")
	for key, text := range data {
		switch key {
		case "cpu-normalization-config":
			c.await("Node", "node", "{.status.allocatable.cpu}", "80360m")
		case colocation:
			c.await("Node", "node", batchCPU, "0")
		default:
			field := map[string]string{threshold: "resourceUsedThresholdWithBE", "resource-qos-config": "resourceQOSStrategy",
				"cpu-burst-config": "cpuBurstStrategy", "host-application-config": "hostApplications"}[key]
			var written map[string]any
			c.Must(json.Unmarshal([]byte(text), &written))
			for _, want := range written {
				c.Eventually(key, func() error {
					var got any
					_ = json.Unmarshal([]byte(c.get("NodeSLO", "node", "{.spec."+field+"}")), &got)
					return missing(got, want, field)
				})
			}
		}
	}
}
