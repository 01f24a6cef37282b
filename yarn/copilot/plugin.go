package copilot

import (
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/hadoop/nodemanager"
)

const (
	// masterPriority is the highest of batch, which the koordlet ranks between koord-batch and koord-mid.
	// A master takes its whole application with it.
	masterPriority   = 5999
	maxEvictionBytes = 64 << 10
)

func (c *copilot) list() (list tasks.TaskList) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lost := c.lostWork()
	for _, id := range slices.Sorted(maps.Keys(c.tasks)) {
		t := c.tasks[id]
		due, terminating := c.killAt[id]
		// One that even SIGKILL does not end must not pass for memory that is about to be free.
		stuck := terminating && time.Since(due) > maxGrace
		listed := tasks.Task{
			ID: string(id), Terminating: !stuck && (terminating || t.Stopping() || t.Finished()),
			RequestMilliCPU: t.VCores * 1000, UsedMilliCPU: t.milliCPU, UsedMemoryBytes: t.memory,
			CPUSeconds: max(t.cpu, lost[id]).Seconds(),
		}
		if id.Master() {
			listed.Priority, listed.SubPriority = new(int32(masterPriority)), math.MaxInt32
		}
		list.Tasks = append(list.Tasks, listed)
	}
	return list
}

func (c *copilot) serveList(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(c.list())
}

func (c *copilot) serveEviction(w http.ResponseWriter, r *http.Request) {
	var eviction tasks.Eviction
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxEvictionBytes)).Decode(&eviction)
	id := nodemanager.ContainerID(eviction.ID)
	if err != nil || !id.Valid() {
		http.Error(w, `send JSON such as {"id": "container_1700000000000_0042_01_000007"}`, http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	t, exists := c.tasks[id]
	c.mu.Unlock()
	if !exists {
		return // it is gone, which is what was wanted
	}
	if err := c.evict(id, eviction.Urgent); err != nil {
		c.log.Warn("cannot evict", "task", id, "error", err)
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	c.metrics.evictions.Inc()
	c.metrics.lost.Add(t.cpu.Seconds())
	c.log.Warn("evicted", "task", id, "user", t.User, "policy", eviction.Policy, "reason", eviction.Reason, "urgent",
		eviction.Urgent, "lostCPU", t.cpu)
}
