package guard

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/koordlet/internal/policy/protect"
)

const (
	listInterval  = 2 * time.Second
	pluginTimeout = time.Second
	timeoutsBorne = 2
	// mostUsed is above any machine, and keeps sums from overflowing.
	mostUsed = 1 << 46
)

// listTasks keeps the plugins' tasks current.
func (g *Guard) listTasks(ctx context.Context) {
	var last map[string]listing
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(listInterval):
		}
		if g.awaitEnabled(ctx); ctx.Err() != nil {
			return
		}
		now, listed := map[string]listing{}, map[string][]tasks.Task{}
		entries, _ := os.ReadDir(g.options.PluginDir)
		for _, entry := range entries {
			plugin, ok := strings.CutSuffix(entry.Name(), ".sock")
			if !ok || plugin == "" {
				continue
			}
			reply, err := g.call(ctx, plugin, http.MethodGet, tasks.ListPath, nil)
			next, err := last[plugin].after(reply, err)
			if next.failures == 1 {
				g.log.Warn("cannot list a plugin's tasks", "plugin", plugin, "error", err)
			}
			if now[plugin] = next; next.tasks != nil {
				listed[plugin] = next.tasks
			}
		}
		last = now
		swap := g.hasSwap()
		g.mu.Lock()
		g.tasks, g.swap = listed, swap
		g.mu.Unlock()
	}
}

// listing is what is known of one plugin's tasks.
type listing struct {
	tasks []tasks.Task
	// failures is those since the last answer.
	failures int
}

// after takes in a call's outcome. A plugin is slowest when memory is short, and that is when its
// tasks must be there to go before pods. One that fails in another way, or stays slow, has none.
func (l listing) after(reply []byte, err error) (listing, error) {
	var list tasks.TaskList
	if err == nil {
		err = json.Unmarshal(reply, &list)
	}
	if err == nil {
		return listing{tasks: slices.DeleteFunc(list.Tasks, senseless)}, nil
	}
	if l.failures++; !os.IsTimeout(err) || l.failures > timeoutsBorne {
		l.tasks = nil
	}
	return l, err
}

func senseless(task tasks.Task) bool {
	figures := []int64{task.RequestMilliCPU, task.UsedMilliCPU, task.UsedMemoryBytes}
	return task.ID == "" || task.CPUSeconds < 0 || slices.Min(figures) < 0 || slices.Max(figures) > mostUsed
}

func (g *Guard) evictTask(ctx context.Context, order protect.Eviction) error {
	body, err := json.Marshal(tasks.Eviction{ID: order.ID, Policy: string(order.Policy), Reason: order.Reason, Urgent: order.Urgent})
	if err == nil {
		_, err = g.call(ctx, order.Plugin, http.MethodPost, tasks.EvictPath, body)
	}
	return err
}

func (g *Guard) call(ctx context.Context, plugin, method, path string, body []byte) ([]byte, error) {
	client := daemon.UnixClient(filepath.Join(g.options.PluginDir, plugin+".sock"), pluginTimeout)
	request, err := http.NewRequestWithContext(ctx, method, "http://plugin"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, tasks.MaxReplyBytes+1))
	switch {
	case len(reply) > tasks.MaxReplyBytes:
		return nil, fmt.Errorf("its reply is over %d bytes", tasks.MaxReplyBytes)
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("it answered %s: %.200q", response.Status, reply)
	default:
		return reply, err
	}
}
