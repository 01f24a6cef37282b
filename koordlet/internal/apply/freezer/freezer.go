// Package freezer pauses cgroups: it freezes each for part of every period, so that its processes still answer probes
// and signals. Unlike a CFS quota, the freezer never stops a thread that holds a lock in the kernel.
//
// See https://docs.kernel.org/admin-guide/cgroup-v2.html#core-interface-files and cgroup-v1/freezer-subsystem.html.
package freezer

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/cgroupfile"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// notPaused is the text of a cgroup that runs all the time.
const notPaused = "0"

// New returns the accessor of setting.Pause. thawCommand is a command line that runs ThawAtEOF.
func New(mount cgroup.Mount, thawCommand []string) writer.Accessors {
	f := &freezer{file: stateFileOf(mount), thawer: thawer{command: thawCommand}, paused: map[cgroup.Path]*pause{}}
	return writer.Accessors{setting.Pause: {Read: f.read, Write: f.write, SoleWriter: true}}
}

// stateFile is the file that freezes a cgroup, and the two texts that it takes.
type stateFile struct {
	cgroupfile.File
	frozen, thawed string
}

func stateFileOf(mount cgroup.Mount) stateFile {
	if mount.Version() == cgroup.V2 {
		return stateFile{cgroupfile.File{Mount: mount, Name: "cgroup.freeze"}, "1", "0"}
	}
	return stateFile{cgroupfile.File{Mount: mount, Controller: cgroup.Freezer, Name: "freezer.state"}, "FROZEN", "THAWED"}
}

type freezer struct {
	file stateFile

	mu     sync.Mutex
	thawer thawer
	paused map[cgroup.Path]*pause
}

// pause is the goroutine that freezes and thaws one cgroup.
type pause struct {
	frozenMillis atomic.Int64
	stop, done   chan struct{}
}

func (f *freezer) read(key setting.Key) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	state, err := f.file.Read(key.Cgroup)
	if cgroup.Gone(err) {
		f.endPause(key.Cgroup) // the writer restores nothing in a cgroup that has gone
	}
	if p := f.paused[key.Cgroup]; p != nil {
		return setting.Number(p.frozenMillis.Load()), err
	}
	if state == f.file.thawed {
		return notPaused, err
	}
	return "frozen", err // by a koordlet that was killed
}

func (f *freezer) write(key setting.Key, text string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if text == notPaused {
		f.endPause(key.Cgroup)
		return f.file.Write(key.Cgroup, f.file.thawed)
	}
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil || millis < 0 || millis >= setting.PausePeriod.Milliseconds() {
		return fmt.Errorf("%q is not a number of milliseconds under %v", text, setting.PausePeriod)
	}
	if p := f.paused[key.Cgroup]; p != nil {
		p.frozenMillis.Store(millis)
		return nil
	}
	if err := f.thawer.add(key.Cgroup); err != nil {
		return fmt.Errorf("not paused, since nothing would thaw it if the koordlet were killed: %w", err)
	}
	p := &pause{stop: make(chan struct{}), done: make(chan struct{})}
	p.frozenMillis.Store(millis)
	f.paused[key.Cgroup] = p
	go p.run(f.file, key.Cgroup)
	return nil
}

func (f *freezer) endPause(path cgroup.Path) {
	p := f.paused[path]
	if p == nil {
		return
	}
	close(p.stop)
	<-p.done
	delete(f.paused, path)
	if len(f.paused) == 0 {
		f.thawer.end()
	}
}

// run ignores errors, which mean that the cgroup has gone. The next read reports that.
func (p *pause) run(file stateFile, path cgroup.Path) {
	defer close(p.done)
	sleep := func(d time.Duration) (stopped bool) {
		select {
		case <-p.stop:
			return true
		case <-time.After(d):
			return false
		}
	}
	for {
		frozen := time.Duration(p.frozenMillis.Load()) * time.Millisecond
		_ = file.Write(path, file.frozen)
		stopped := sleep(frozen)
		_ = file.Write(path, file.thawed)
		if stopped || sleep(setting.PausePeriod-frozen) {
			return
		}
	}
}
