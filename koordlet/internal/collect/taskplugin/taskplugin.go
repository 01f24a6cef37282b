// Package taskplugin is the client of the plugins that list and evict tasks. A task is batch work outside pods, such as
// a YARN container, and a plugin is an HTTP server on a Unix socket.
package taskplugin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
)

const (
	listInterval  = 2 * time.Second
	pluginTimeout = time.Second
	// maxTimeouts is how many calls in a row may time out before a plugin's last list is dropped.
	maxTimeouts = 2
	// maxUsage is above any machine's resources, and keeps sums from overflowing.
	maxUsage = 1 << 46
)

// Plugins calls the plugins whose sockets are in Dir. It is safe for concurrent use.
type Plugins struct {
	Log       *slog.Logger
	Dir       string
	Inventory func() *inventory.Snapshot

	latest atomic.Pointer[map[string][]tasks.Task]
}

// Tasks returns the last list of each plugin's tasks, which must not be changed.
func (p *Plugins) Tasks() map[string][]tasks.Task {
	if latest := p.latest.Load(); latest != nil {
		return *latest
	}
	return nil
}

// Metrics counts the tasks that can be evicted.
func (p *Plugins) Metrics() prometheus.Collector {
	options := prometheus.GaugeOpts{Name: "koordlet_plugin_tasks", Help: "Tasks in the plugins' last lists."}
	return prometheus.NewGaugeFunc(options, func() (count float64) {
		for _, listed := range p.Tasks() {
			count += float64(len(listed))
		}
		return count
	})
}

// Run lists the tasks periodically while eviction thresholds are enabled, until ctx ends.
func (p *Plugins) Run(ctx context.Context) {
	var previous map[string]listing
	for {
		select {
		case <-ctx.Done():
		case <-time.After(listInterval):
		}
		if inventory.WaitForThresholds(ctx, p.Inventory) == nil {
			return
		}
		current, listed := map[string]listing{}, map[string][]tasks.Task{}
		entries, _ := os.ReadDir(p.Dir)
		for _, entry := range entries {
			plugin, ok := strings.CutSuffix(entry.Name(), ".sock")
			if !ok || plugin == "" {
				continue
			}
			next, err := previous[plugin].update(p.call(ctx, plugin, http.MethodGet, tasks.ListPath, nil))
			if next.failures == 1 {
				p.Log.Warn("cannot list a plugin's tasks", "plugin", plugin, "error", err)
			}
			current[plugin], listed[plugin] = next, next.tasks
		}
		previous = current
		p.latest.Store(&listed)
	}
}

// listing is what is known of one plugin's tasks.
type listing struct {
	tasks []tasks.Task
	// failures counts the failed calls since the last good one.
	failures int
}

// update returns the listing after a call. A timeout keeps the last list for a while: a plugin is slowest when memory
// is low, which is when its tasks are needed as eviction candidates. Any other failure empties the list.
func (l listing) update(reply []byte, err error) (listing, error) {
	var list tasks.TaskList
	if err == nil {
		err = json.Unmarshal(reply, &list)
	}
	if err == nil {
		return listing{tasks: slices.DeleteFunc(list.Tasks, invalid)}, nil
	}
	l.failures++
	if !os.IsTimeout(err) || l.failures > maxTimeouts {
		l.tasks = nil
	}
	return l, err
}

func invalid(task tasks.Task) bool {
	amounts := []int64{task.RequestMilliCPU, task.UsedMilliCPU, task.UsedMemoryBytes}
	return task.ID == "" || task.CPUSeconds < 0 || slices.Min(amounts) < 0 || slices.Max(amounts) > maxUsage
}

// Evict asks a plugin to evict one of its tasks.
func (p *Plugins) Evict(ctx context.Context, plugin string, eviction tasks.Eviction) error {
	body, err := json.Marshal(eviction)
	if err == nil {
		_, err = p.call(ctx, plugin, http.MethodPost, tasks.EvictPath, body)
	}
	return err
}

func (p *Plugins) call(ctx context.Context, plugin, method, path string, body []byte) ([]byte, error) {
	client := daemon.UnixClient(filepath.Join(p.Dir, plugin+".sock"), pluginTimeout)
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
