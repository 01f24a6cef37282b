package sample

import (
	"context"
	"iter"
	"sync"
)

// Feed gives the latest Sample to any number of readers. A slow reader skips samples and blocks nobody. The zero Feed
// is ready to use.
type Feed struct {
	mu      sync.Mutex
	latest  *Sample
	changed chan struct{}
}

// Publish makes s the latest sample.
func (f *Feed) Publish(s *Sample) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = s
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// Latest returns the latest sample, or nil before the first.
func (f *Feed) Latest() *Sample {
	latest, _ := f.Watch()
	return latest
}

// Watch returns the latest sample, and a channel that closes when there is a newer one.
func (f *Feed) Watch() (*Sample, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.latest, f.changed
}

// All yields the latest sample and then each new one, until ctx ends.
func (f *Feed) All(ctx context.Context) iter.Seq[*Sample] {
	return func(yield func(*Sample) bool) {
		for ctx.Err() == nil {
			latest, changed := f.Watch()
			if latest != nil && !yield(latest) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}
