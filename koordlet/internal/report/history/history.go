// Package history keeps the averages and percentiles of recent samples, in bounded memory and across restarts.
//
// Time in it is monotonic, so setting the clock moves no window. A History is not safe for concurrent use.
package history

import (
	"maps"
	"slices"
	"time"
)

// MaxWindow is the longest window, for averages and for percentiles.
const MaxWindow = 12 * time.Hour

// bucketsPerWindow is how many time buckets an averaging window is split into. The oldest is dropped whole, so an
// average covers at least nine tenths of its window.
const bucketsPerWindow = 10

// Kind is what a series measures.
type Kind uint8

// The kinds of series. Checkpoints store them by number.
const (
	Node   Kind = iota
	System      // what runs outside pods
	NUMANode
	NUMASystem // System, on one NUMA node
	Class      // the pods of one extension.QoSClass
	Pod
	HostApp // a process outside Kubernetes that the NodeSLO lists
)

// Key names a series.
type Key struct {
	Kind Kind
	Name string // a pod's UID, a class, a NUMA node's number; empty for Node and System
}

// History is an average for each series, and every sample of the node and the system (what runs outside pods).
type History struct {
	epoch  time.Time // the time that all stored times count from
	series map[Key]*series
	raw    []rawSample
}

// series is one key's time buckets, oldest first. The fields of bucket and rawSample are exported for encoding/binary.
type series []bucket

type bucket struct {
	Start time.Duration // after the epoch
	Sum   [fieldCount]float32
	Count [fieldCount]uint16
}

// New returns an empty History.
func New(now time.Time) *History { return &History{epoch: now, series: map[Key]*series{}} }

// Add adds a point to a series that is averaged over window.
func (h *History) Add(key Key, now time.Time, window time.Duration, point Point) {
	if point.present == 0 {
		return
	}
	s := h.series[key]
	if s == nil {
		s = new(make(series, 0, bucketsPerWindow+1))
		h.series[key] = s
	}
	at := now.Sub(h.epoch)
	if len(*s) == 0 || at-(*s)[len(*s)-1].Start >= window/bucketsPerWindow {
		if len(*s) > bucketsPerWindow {
			*s = slices.Delete(*s, 0, 1)
		}
		*s = append(*s, bucket{Start: at})
	}
	b := &(*s)[len(*s)-1]
	for f := range fieldCount {
		if value, ok := point.Get(f); ok {
			b.Sum[f] += float32(value)
			b.Count[f]++
		}
	}
}

// Average returns the mean of each field over the window that ends now, and whether any field has one.
func (h *History) Average(key Key, now time.Time, window time.Duration) (Point, bool) {
	var sum, count [fieldCount]float64
	if s := h.series[key]; s != nil {
		for _, b := range *s {
			if b.Start < now.Sub(h.epoch)-window {
				continue
			}
			for f := range fieldCount {
				sum[f] += float64(b.Sum[f])
				count[f] += float64(b.Count[f])
			}
		}
	}
	var mean Point
	for f := range fieldCount {
		if count[f] > 0 {
			mean.Set(f, sum[f]/count[f])
		}
	}
	return mean, mean.present != 0
}

// Retain deletes each series for which keep returns false.
func (h *History) Retain(keep func(Key) bool) {
	maps.DeleteFunc(h.series, func(key Key, _ *series) bool { return !keep(key) })
}
