package audit

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
)

const (
	// maxBufferedBytes is what a stream keeps in memory while the disk is full or slow. The oldest records go first.
	maxBufferedBytes = 512 << 10
	// batchDelay lets the records of one pass share a write.
	batchDelay = 50 * time.Millisecond
	retryAfter = 5 * time.Second
)

// Log is safe for use from several goroutines.
type Log struct {
	log      *slog.Logger
	stateDir string
	dropped  prometheus.Counter
	added    chan struct{}

	// disk is locked while records are between memory and the files.
	disk    sync.Mutex
	failing bool

	mu       sync.Mutex
	buffered map[stream][]byte
}

// New returns the log that is kept under stateDir. Records reach the disk through Run or Flush.
func New(log *slog.Logger, stateDir string) *Log {
	return &Log{
		log: log, stateDir: stateDir, added: make(chan struct{}, 1), buffered: map[stream][]byte{},
		dropped: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "koordlet_audit_dropped_records_total", Help: "Audit records lost because the disk would not take them.",
		}),
	}
}

// Metrics counts what is lost.
func (l *Log) Metrics() prometheus.Collector { return l.dropped }

// Add stamps a record with the time. It never waits for the disk.
func (l *Log) Add(r inspect.Record) {
	l.mu.Lock()
	r.Time = metav1.NowMicro()
	s := streamOf(r.Kind)
	l.keep(s, append(l.buffered[s], encode(r)...))
	l.mu.Unlock()
	l.wake()
}

func (l *Log) wake() {
	select {
	case l.added <- struct{}{}:
	default:
	}
}

func (l *Log) keep(s stream, lines []byte) {
	for len(lines) > maxBufferedBytes {
		_, lines, _ = bytes.Cut(lines, []byte("\n"))
		l.dropped.Inc()
	}
	l.buffered[s] = lines
}

// Run writes records out as they come, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	for pause := batchDelay; ; {
		select {
		case <-ctx.Done():
			return
		case <-l.added:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = batchDelay
		if !l.Flush() {
			pause = retryAfter
			l.wake()
		}
	}
}

// Flush writes out what is waiting, and reports whether the disk took it all. The rest waits on.
func (l *Log) Flush() bool {
	l.disk.Lock()
	defer l.disk.Unlock()
	l.mu.Lock()
	batch := l.buffered
	l.buffered = map[stream][]byte{}
	l.mu.Unlock()

	var failure error
	for s, lines := range batch {
		if err := l.write(s, lines); err != nil {
			failure = err
			l.mu.Lock()
			l.keep(s, append(lines, l.buffered[s]...))
			l.mu.Unlock()
		}
	}
	if failure != nil && !l.failing {
		l.log.Error("cannot write the audit log; its latest records wait in memory", "error", failure)
	}
	l.failing = failure != nil
	return failure == nil
}

// write adds all the lines or none. It opens the file anew, so one that was removed or cut is no harm.
func (l *Log) write(s stream, lines []byte) error {
	older, newer := s.files(l.stateDir)
	if info, err := os.Stat(newer); err == nil && info.Size()+int64(len(lines)) >= maxFileBytes {
		if err := os.Rename(newer, older); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(newer), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(newer, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var last [1]byte
	if n, _ := file.ReadAt(last[:], info.Size()-1); n == 1 && last[0] != '\n' {
		lines = append([]byte("\n"), lines...)
	}
	if _, err := file.Write(lines); err != nil {
		return errors.Join(err, file.Truncate(info.Size()))
	}
	return nil
}

// Query is Read, with the records that are still in memory.
func (l *Log) Query(filter inspect.AuditFilter) (*inspect.AuditReport, error) {
	l.disk.Lock()
	defer l.disk.Unlock()
	l.mu.Lock()
	buffered := maps.Clone(l.buffered) // lines are only ever added behind these
	l.mu.Unlock()
	return read(l.stateDir, buffered, filter)
}
