// Package keylock orders the callers that work on one object, and lets the others by.
package keylock

import (
	"context"
	"sync"
)

// Locks lets one caller at a time lock each key. Its zero value is ready, and it keeps nothing of a key that is free.
type Locks[Key comparable] struct {
	locked sync.Map // key to a channel that is closed on release
}

// Lock waits for key, or for ctx to end.
func (l *Locks[Key]) Lock(ctx context.Context, key Key) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, taken := l.locked.LoadOrStore(key, released)
		if !taken {
			return func() {
				l.locked.Delete(key)
				close(released)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
