package host

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Process is a running program.
type Process struct {
	PID  int
	Args []string
	Dir  string
}

// Process reads one process from /proc.
func (f Files) Process(pid int) (Process, error) {
	cmdline, err := f.Read(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err != nil {
		return Process{}, err
	}
	dir, _ := os.Readlink(f.Path(fmt.Sprintf("/proc/%d/cwd", pid)))
	return Process{PID: pid, Args: strings.Split(string(bytes.TrimRight(cmdline, "\x00")), "\x00"), Dir: dir}, nil
}

// Processes lists the processes of the machine's own PID namespace that have one of the names.
// Those in containers are left out: a pod may run a kubelet of its own.
func (f Files) Processes(names ...string) []Process {
	namespace := func(dir string) string {
		link, _ := os.Readlink(f.Path(dir + "/ns/pid"))
		return link
	}
	own := namespace("/proc/self")
	var found []Process
	for _, dir := range f.Glob("/proc/[0-9]*") {
		comm, _ := f.Read(dir + "/comm")
		if !slices.Contains(names, strings.TrimSpace(string(comm))) || namespace(dir) != own {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(dir))
		if process, err := f.Process(pid); err == nil && process.Args[0] != "" {
			found = append(found, process)
		}
	}
	return found
}

// Flag returns the last value of a long flag that takes one.
func (p Process) Flag(name string) (value string, found bool) {
	for _, flag := range Flags(p.Args, name) {
		value, found = flag.Value, true
	}
	return value, found
}

// Flag is one use of a flag: the words args[Start:End].
type Flag struct {
	Name, Value string
	Start, End  int
}

// Flags returns each use of the named long flags, as --name=value or --name value.
// As in Kubernetes' programs, an underscore in a name stands for a dash.
func Flags(args []string, names ...string) (flags []Flag) {
	for i := 1; i < len(args) && args[i] != "--"; i++ {
		word, isFlag := strings.CutPrefix(args[i], "--")
		name, value, joined := strings.Cut(word, "=")
		flag := Flag{Name: strings.ReplaceAll(name, "_", "-"), Value: value, Start: i}
		if !isFlag || !slices.Contains(names, flag.Name) {
			continue
		}
		if !joined && i+1 < len(args) {
			i++
			flag.Value = args[i]
		}
		flag.End = i + 1
		flags = append(flags, flag)
	}
	return flags
}
