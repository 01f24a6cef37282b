package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"headroom.dev/headroom/e2e/internal/openloop"
)

// drivePgbench runs one of pgbench's built-in scripts.
func drivePgbench(r *http.Request) ([]openloop.Request, error) {
	host, port, err := net.SplitHostPort(r.FormValue("target"))
	if err != nil {
		return nil, err
	}
	// On a disk, the log would wait for the antagonist.
	dir, err := os.MkdirTemp("/dev/shm", "pgbench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	prefix := filepath.Join(dir, "log")
	command := exec.CommandContext(r.Context(), "pgbench", "--host="+host, "--port="+port, "--username=postgres",
		"--no-vacuum", "--protocol=prepared", "--client=8", "--builtin="+r.FormValue("script"),
		"--rate="+r.FormValue("rate"), "--time="+r.FormValue("seconds"), "--log", "--log-prefix="+prefix, "postgres")
	if said, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("pgbench: %w: %s", err, said)
	}
	log, err := os.ReadFile(fmt.Sprint(prefix, ".", command.Process.Pid))
	if err != nil {
		return nil, err
	}
	return openloop.FromPgbench(string(log), number(r, "rate"))
}

// cacheFiles brings a directory into the page cache at this pod's expense. Reading it twice makes the pages active.
func cacheFiles(r *http.Request) (bytes int64, err error) {
	buffer := make([]byte, 1<<20)
	read := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		for {
			n, err := file.Read(buffer)
			bytes += int64(n)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	for range 2 {
		err = errors.Join(err, filepath.WalkDir(r.FormValue("dir"), read))
	}
	return bytes, err
}
