package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"headroom.dev/headroom/e2e/internal/lab"
)

// What a resting daemon may differ by: idle connections, and a heap that is collected only now and then.
const (
	spareGoroutines  = 10
	spareDescriptors = 5
	spareMemoryMiB   = 8
	spareMemoryShare = 0.25
	// The bounded histories fill during a run.
	spareStateKiB = 512
	spareFiles    = 4
	// The audit log grows until this bound.
	maxAuditKiB = 12 << 10
)

// footprint is what one process uses.
type footprint struct {
	pid, goroutines, descriptors int
	// memoryMiB is resident and anonymous, so the pages of the program itself do not count.
	memoryMiB float64
}

func (f footprint) within(before footprint) bool {
	return f.goroutines <= before.goroutines+spareGoroutines && f.descriptors <= before.descriptors+spareDescriptors &&
		f.memoryMiB <= before.memoryMiB*(1+spareMemoryShare)+spareMemoryMiB
}

var goroutinesMetric = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)

func (s *soak) footprint(ctx context.Context, c lab.Component) (f footprint, err error) {
	if f.pid, err = s.PID(c); err != nil {
		return f, err
	}
	used, err := s.Usage(c)
	if err != nil {
		return f, err
	}
	f.memoryMiB, f.descriptors = used.AnonymousMiB, used.Descriptors
	metrics, err := s.Get(ctx, daemons()[c].url+"/metrics")
	if err != nil {
		return f, err
	}
	match := goroutinesMetric.FindStringSubmatch(metrics)
	if match == nil {
		return f, fmt.Errorf("%s does not report go_goroutines", c)
	}
	f.goroutines, err = strconv.Atoi(match[1])
	return f, err
}

func (s *soak) restingFootprints(ctx context.Context, components []lab.Component) (map[lab.Component]footprint, error) {
	all := map[lab.Component]footprint{}
	for _, c := range components {
		err := await(ctx, "the footprint of "+string(c), func() (err error) {
			all[c], err = s.footprint(ctx, c)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// checkFootprints gives each process time to let go of what the last pods took.
func (s *soak) checkFootprints(ctx context.Context, resting map[lab.Component]footprint) {
	for _, c := range components() {
		before, measured := resting[c]
		if !measured {
			continue
		}
		var now footprint
		err := await(ctx, string(c)+" to shrink", func() (err error) {
			if now, err = s.footprint(ctx, c); err == nil && !now.within(before) {
				err = fmt.Errorf("it had %+v and has %+v", before, now)
			}
			return err
		})
		if err != nil {
			s.findings.miss(growth, "%v", err)
		}
		figure := fmt.Sprintf("%s %.0f→%.0f MiB, %d→%d goroutines, %d→%d descriptors",
			c, before.memoryMiB, now.memoryMiB, before.goroutines, now.goroutines, before.descriptors, now.descriptors)
		if now.pid != before.pid {
			figure += " (it exited in between)"
		}
		log.Print(figure)
		s.findings.figure(figure)
	}
}

// state is what the state disk holds.
type state struct {
	files         int
	kib, auditKiB float64
}

func (s *soak) state() (total state) {
	for path, size := range s.filesUnder(stateDisk) {
		if kib := float64(size) / 1024; filepath.Base(filepath.Dir(path)) == "audit" {
			total.auditKiB += kib
		} else {
			total.files, total.kib = total.files+1, total.kib+kib
		}
	}
	return total
}

// restingState waits until the kubelet has removed the departed pods' sandboxes, and so the proxy its records.
func (s *soak) restingState(ctx context.Context) (state, error) {
	err := await(ctx, "departed sandboxes to be removed", func() error {
		stopped, err := s.Exec(ctx, "crictl", "pods", "--state=notready", "--quiet")
		if err == nil && stopped != "" {
			err = fmt.Errorf("these are left: %s", stopped)
		}
		return err
	})
	return s.state(), err
}

func (s *soak) checkState(ctx context.Context, before state) {
	within := func() error {
		if now := s.state(); now.files > before.files+spareFiles || now.kib > before.kib+spareStateKiB || now.auditKiB > maxAuditKiB {
			return fmt.Errorf("it was %+v and is %+v: %v", before, now, s.filesUnder(stateDisk))
		}
		return nil
	}
	// The proxy looks for records of what was removed behind its back every five minutes.
	var err error
	for deadline := time.Now().Add(5 * time.Minute); ctx.Err() == nil; {
		if err = await(ctx, "the state to shrink", within); err == nil || time.Now().After(deadline) {
			break
		}
	}
	if err != nil {
		s.findings.miss(growth, "%v", err)
	}
	now := s.state()
	s.findings.figure(fmt.Sprintf("state %d→%d files, %.0f→%.0f KiB, and %.0f KiB of audit log", before.files, now.files, before.kib, now.kib, now.auditKiB))
}

var panicked = regexp.MustCompile(`(?m)^(panic: |fatal error: ).*|.*(Observed a panic|bug in the handling of a call|http: panic serving).*`)

// checkLogs finds panics, also those that a daemon recovered from.
func (s *soak) checkLogs() error {
	for c := range daemons() {
		text, err := os.ReadFile(s.LogFile(c))
		if err != nil {
			return err
		}
		if line := panicked.Find(text); line != nil {
			s.findings.miss(crashes, "%s: %.300s", c, line)
		}
	}
	return nil
}
