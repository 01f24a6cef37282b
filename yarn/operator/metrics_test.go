package operator

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

func TestANodesSizeAndUseAreScraped(t *testing.T) {
	const id = "one.example.com:8041"
	r, server := newEnv(t), yarntest.NewResourceManager(t, yarntest.Options{})
	server.Register(id, yarntest.Node{Size: cores(10), Used: cores(4)})
	r.configure("", yarntest.SiteOf(server))
	r.addNode("one", nil)
	free, err := testenv.FreeAddress()
	r.Must(err)
	r.options.Address = free.String()
	r.start()

	const labels = `{cluster="",node="one",yarn_node="` + id + `"} `
	r.Must(testenv.Await(t.Context(), "the node's series", func() error {
		response, err := http.Get("http://" + r.options.Address + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		for _, want := range []string{
			`headroom_yarn_nodes{reason="InSync"} 1`,
			"yarn_node_cpu_resource" + labels + "10", "yarn_node_memory_resource" + labels + "1.073741824e+10",
			"yarn_node_cpu_allocated_resource" + labels + "4", "yarn_node_memory_allocated_resource" + labels + "4.294967296e+09",
		} {
			if !strings.Contains(string(page), "\n"+want+"\n") {
				return fmt.Errorf("there is no %s", want)
			}
		}
		return err
	}))
}
