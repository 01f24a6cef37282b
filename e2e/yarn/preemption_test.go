package yarn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"

	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

// evictsByPreemption follows an eviction from the copilot's socket, through its pod and the operator, to the ResourceManager.
func (n *node) evictsByPreemption(server *yarntest.ResourceManager) {
	copilot := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return n.Dial(ctx, "unix", filepath.Join(tasks.DefaultSocketDir, "yarn.sock"))
		},
	}}
	// The stand-in NodeManager hears of no preemption, so each victim is soon signalled. Others follow until one request is in time.
	server.Allocate(yarnNode, yarntest.Size{VCores: 1, Mebibytes: 256})
	sequence := 100
	n.Eventually("YARN to preempt a task", func() error {
		if server.Node(yarnNode).Preempted > 0 {
			return nil
		}
		sequence++
		task := n.launch(sequence, "-quiet")
		n.awaitThat("the copilot to know the task's size", func() bool { return figure(task, "memory.limit_in_bytes", "memory.max") == 256<<20 })
		eviction := strings.NewReader(fmt.Sprintf(`{"id": %q}`, idOf(sequence)))
		response, err := copilot.Post("http://copilot"+tasks.EvictPath, "application/json", eviction)
		n.Must(err)
		n.Must(response.Body.Close())
		n.awaitThat("the task to end", func() bool { return memoryOf(task) == 0 })
		return errors.New("it has preempted none")
	})
}
