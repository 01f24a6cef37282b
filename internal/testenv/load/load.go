// Package load is a process whose use is known, for checking what is measured of it.
package load

import (
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// rateWindow is the time that the printed rate covers.
const rateWindow = 15 * time.Second

// Main runs until it is killed. Once its memory is in place, it prints each second the cores it has really had.
func Main(args []string) error {
	flags := flag.NewFlagSet("load", flag.ContinueOnError)
	cores := flags.Float64("cores", 0, "CPU to burn, up to 1")
	worked := flags.Duration("work", 0, "CPU time to burn once, at the start")
	touched := flags.Int("touch", 0, "MiB of anonymous memory to touch once")
	hot := flags.Int("hot", 0, "MiB of that to keep touching")
	file := flags.String("file", "", "file to fill")
	cached := flags.Int("cache", 0, "MiB to write to it once, and leave in the page cache")
	written := flags.Int("write", 0, "MiB to write to it, and flush, each second")
	quiet := flags.Bool("quiet", false, "only touch the hot memory, once a second, and print nothing")
	if err := flags.Parse(args); err != nil {
		return err
	}
	memory, err := unix.Mmap(-1, 0, max(*touched<<20, 1), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	touch(memory)
	for cpuTime() < *worked {
		spin()
	}
	if err := fill(*file, *cached); err != nil {
		return err
	}
	if *quiet {
		for range time.Tick(time.Second) {
			touch(memory[:*hot<<20])
		}
	}

	type mark struct {
		at   time.Time
		used time.Duration
	}
	first := mark{time.Now(), cpuTime()}
	marks := []mark{first}
	for step := 1; ; step++ {
		// Steps follow the clock, and one that comes late makes up for the time lost, within a second.
		time.Sleep(time.Until(first.at.Add(time.Duration(step) * time.Second / 10)))
		touch(memory[:*hot<<20])
		owed := first.used + time.Duration(*cores*float64(step)*float64(time.Second/10))
		for first.used -= max(owed-cpuTime()-time.Second, 0); cpuTime() < owed && time.Since(first.at) < time.Duration(step+1)*time.Second/10; {
			spin()
		}
		if step%10 != 0 {
			continue
		}
		if err := fill(*file, *written); err != nil {
			return err
		}
		now := mark{time.Now(), cpuTime()}
		fmt.Printf("%.3f\n", (now.used-marks[0].used).Seconds()/now.at.Sub(marks[0].at).Seconds())
		if marks = append(marks, now); len(marks) > int(rateWindow/time.Second) {
			marks = marks[1:]
		}
	}
}

func spin() {
	for start := time.Now(); time.Since(start) < 200*time.Microsecond; {
	}
}

func touch(memory []byte) {
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i]++
	}
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) { return len(buffer), nil }

func fill(name string, mebibytes int) error {
	if mebibytes == 0 {
		return nil
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.CopyN(file, zeros{}, int64(mebibytes)<<20); err != nil {
		return err
	}
	return file.Sync()
}

func cpuTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	return time.Duration(used.Nano())
}
