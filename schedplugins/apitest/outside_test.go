package apitest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testbed"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

// readShared reads a file of outside data, and skips the test where there is none.
func (c *cluster) readShared(name string) string {
	root, err := testbed.SourceRoot()
	c.must(err)
	text, err := os.ReadFile(filepath.Join(root, "../shared", name))
	if err != nil {
		c.t.Skip(err)
	}
	return string(text)
}

func TestKoordinatorsConfigurationAndManifestsWorkUnchanged(t *testing.T) {
	c := newCluster(t)
	article := c.readShared("articles/v1.4-features.txt")
	configuration, _, _ := strings.Cut(article[strings.Index(article, "apiVersion: kubescheduler"):], "\n\n")
	c.addMachine(newNode("n", machineSize+" kubernetes.io/gpu=200"), fixture.GPU(0, 0, "a"), fixture.GPU(1, 0, "a"))
	c.start(c.config(configuration))

	example := newPod("pod-example", "")
	for name, want := range map[string]string{
		"fine-grained-device-scheduling-40.yaml":        `"koordinator.sh/gpu-memory":"16Gi"`,
		"device-scheduling-gpu-share-with-hami-37.yaml": `"koordinator.sh/gpu-memory":"8Gi"`,
	} {
		c.apply(c.readShared("data/manifests/" + name))
		if got := c.bound(example).Annotations[extension.AnnotationDeviceAllocated]; !strings.Contains(got, want) {
			t.Errorf("%s was given %q, want %s", name, got, want)
		}
		c.must(c.Client.CoreV1().Pods(example.Namespace).Delete(c.ctx, example.Name, *metav1.NewDeleteOptions(0)))
	}
}
