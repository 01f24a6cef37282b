// Package critest runs Kubernetes' CRI validation suite against containerd, directly and through the proxy.
package critest

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
	"headroom.dev/headroom/internal/testenv/programs"
)

var asked = flag.Bool("critest", false, "run critest, which takes minutes")

// fewestPasses keeps a lab in which everything fails from passing as "the same".
const fewestPasses = 60

// leftOut matches the specs that are not run.
func leftOut() string {
	return strings.Join([]string{
		// They pull images from a registry.
		"Image Manager", "Image Consistency", "Image Identifier Consistency", "Image Volume", "Multiple Containers",
		"HostPID", "PodPID", "ContainerPID", "SupplementalGroupsPolicy", "NoNewPrivs", "portforward in host network", "NRI", "benchmark",
		// The lab's network has no port mapping.
		"host port and container port",
		// They would change the machine outside the lab.
		"AppArmor", "SELinux",
	}, "|")
}

func TestTheSameSpecsPassThroughTheProxy(t *testing.T) {
	if !*asked {
		t.Skip("it takes minutes: run make test-critest")
	}
	c := labtest.New(t, lab.Options{})
	// It would remove critest's sandboxes, which belong to no pod.
	c.Must(c.Stop(t.Context(), lab.Kubelet))
	critest, err := programs.Path(t.Context(), programs.Critest)
	c.Must(err)
	web, err := c.GoImage(t.Context(), "./e2e/internal/webserver")
	c.Must(err)
	images := filepath.Join(c.Dir(), "images.yaml")
	c.Must(os.WriteFile(images, fmt.Appendf(nil, "defaultTestContainerImage: %s\nwebServerTestImage: %s\n", lab.Image, web), 0o600))

	run := func(socket string) map[string]outcome {
		report := filepath.Join(c.Dir(), filepath.Base(socket)+".json")
		command := c.Command(t.Context(), critest, "--runtime-endpoint=unix://"+socket, "--image-endpoint=unix://"+socket,
			"--test-images-file="+images, "--ginkgo.skip="+leftOut(), "--ginkgo.seed=1", "--ginkgo.json-report="+report)
		command.Env = append(command.Env, "TMPDIR=/var/lib")
		exit := command.Run() // it fails if any spec does
		outcomes, err := readReport(report)
		if err != nil {
			t.Fatalf("critest ended with %v: %v", exit, err)
		}
		return outcomes
	}
	proxied, direct := run(lab.ProxySocket), run(lab.ContainerdSocket)

	counts := map[string]int{}
	for _, spec := range slices.Sorted(maps.Keys(direct)) {
		counts[direct[spec].State]++
		if direct[spec].State != proxied[spec].State {
			t.Errorf("%s\n  direct: %v\n  through the proxy: %v", spec, direct[spec], proxied[spec])
		} else if direct[spec].State == "failed" {
			t.Logf("fails both ways: %s: %.200q", spec, direct[spec].Failure.Message)
		}
	}
	t.Logf("specs, directly: %v", counts)
	if counts["passed"] < fewestPasses {
		t.Errorf("only %d specs pass; want %d or more", counts["passed"], fewestPasses)
	}
	metrics, err := c.Get(t.Context(), lab.ProxyURL+"/metrics")
	c.Must(err)
	if !regexp.MustCompile(`result="ok",stage="PreCreateContainer"} [1-9]`).MatchString(metrics) {
		t.Error("no hook was called")
	}
	if strings.Contains(metrics, "/PullImage") {
		t.Error("a spec tried to pull an image; add it to leftOut")
	}
}

type outcome struct {
	State   string
	Failure struct{ Message string }
}

func readReport(path string) (map[string]outcome, error) {
	encoded, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var suites []struct {
		SpecReports []struct {
			outcome
			ContainerHierarchyTexts    []string
			LeafNodeType, LeafNodeText string
		}
	}
	if err := json.Unmarshal(encoded, &suites); err != nil {
		return nil, err
	}
	outcomes := map[string]outcome{}
	for _, suite := range suites {
		for _, spec := range suite.SpecReports {
			if spec.LeafNodeType == "It" {
				outcomes[strings.Join(append(spec.ContainerHierarchyTexts, spec.LeafNodeText), " / ")] = spec.outcome
			}
		}
	}
	return outcomes, nil
}
