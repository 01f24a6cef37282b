package device

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	smiTimeout = 20 * time.Second
	mebibyte   = 1 << 20
)

// readNVIDIA lists the driver's GPUs from /proc, and asks nvidia-smi for their memory, use and health.
// Its error is nvidia-smi's; the GPUs are listed all the same.
func (s *Scanner) readNVIDIA(ctx context.Context) ([]gpu, error) {
	gpus := s.listNVIDIA()
	if len(gpus) == 0 {
		return nil, nil
	}
	s.faultErr = s.faults.update()
	rows, err := s.query(ctx, "--query-gpu=uuid,memory.total,memory.used,utilization.gpu,"+
		"ecc.errors.uncorrected.volatile.total,driver_version", 6)
	notInstalled := errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist)
	for i := range gpus {
		g := &gpus[i]
		g.Healthy = notInstalled // with nvidia-smi installed, only a GPU that it lists is healthy
		if at := slices.IndexFunc(rows, func(row []string) bool { return row[0] == g.ID }); at >= 0 {
			row := rows[at]
			g.MemoryBytes = number(row[1], mebibyte)
			g.UsedBytes = number(row[2], mebibyte)
			g.Busy = share(row[3])
			g.driver = row[5]
			uncorrected := number(row[4], 1)
			g.Healthy = (uncorrected == nil || *uncorrected == 0) && !slices.ContainsFunc(row, isFault)
		}
		g.Healthy = g.Healthy && !s.faults.has(g.busID)
		// A GPU keeps its last known memory size when nvidia-smi fails.
		if g.MemoryBytes == nil {
			g.MemoryBytes, g.driver = s.known[g.ID].MemoryBytes, s.known[g.ID].driver
		}
		s.known[g.ID] = *g
	}
	return gpus, err
}

func isFault(value string) bool {
	return strings.Contains(value, "requires reset") || strings.Contains(value, "is lost") ||
		strings.Contains(value, "Unknown Error")
}

func (s *Scanner) listNVIDIA() []gpu {
	dir := filepath.Join(s.procRoot, "driver/nvidia/gpus")
	entries, _ := os.ReadDir(dir)
	var gpus []gpu
	for _, entry := range entries {
		g := gpu{
			vendor: "nvidia", busID: entry.Name(), pci: findPCI(filepath.Join(s.sysRoot, "bus/pci/devices", entry.Name())),
		}
		for line := range strings.Lines(readText(filepath.Join(dir, entry.Name(), "information"))) {
			key, value, _ := strings.Cut(line, ":")
			value = strings.TrimSpace(value)
			switch key {
			case "Model":
				g.model = strings.TrimPrefix(value, "NVIDIA ")
			case "GPU UUID":
				g.ID = value
			case "Device Minor":
				if minor := number(value, 1); minor != nil {
					g.Minor = int32(*minor)
				}
			}
		}
		// The driver prints question marks for a GPU that it has not started, or has lost.
		if g.ID == "" || strings.Contains(g.ID, "?") {
			g.ID = g.busID
		}
		gpus = append(gpus, g)
	}
	return gpus
}

// nvidiaProcesses lists the processes that use GPU memory.
func (s *Scanner) nvidiaProcesses(ctx context.Context) []Process {
	rows, _ := s.query(ctx, "--query-compute-apps=gpu_uuid,pid,used_memory", 3)
	var processes []Process
	for _, row := range rows {
		g, known := s.known[row[0]]
		if pid, used := number(row[1], 1), number(row[2], mebibyte); known && pid != nil && used != nil {
			process := Process{PID: int(*pid)}
			process.ID, process.Minor, process.UsedBytes = g.ID, g.Minor, *used
			processes = append(processes, process)
		}
	}
	return processes
}

// query returns the rows that have the right number of columns. With one GPU broken, nvidia-smi fails and still prints
// the rest.
func (s *Scanner) query(ctx context.Context, query string, columns int) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, smiTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, s.smi, query, "--format=csv,noheader,nounits")
	command.WaitDelay = time.Second
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w", s.smi, err)
	}
	var rows [][]string
	for line := range strings.Lines(string(output)) {
		if row := strings.Split(strings.TrimSpace(line), ", "); len(row) == columns {
			rows = append(rows, row)
		}
	}
	return rows, err
}
