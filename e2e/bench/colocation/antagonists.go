package main

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// antagonist is one kind of batch work. Its name is also that of the tenant's hog.
type antagonist struct {
	name, title        string
	threads, mebibytes int
	target             string
}

const (
	// largeFile is where a batch pod has a file that does not fit the pods' memory.
	largeFile          = "/large"
	largeFileMebibytes = 2048
)

func antagonists() []antagonist {
	cpus := runtime.NumCPU()
	return []antagonist{
		{name: "cpu", title: "CPU", threads: cpus},
		{name: "bandwidth", title: "memory bandwidth", threads: cpus, mebibytes: 256 / cpus},
		{name: "scan", title: "page-cache thrash", threads: 2, mebibytes: largeFileMebibytes, target: largeFile},
		{name: "writes", title: "buffered writes", threads: 1, mebibytes: largeFileMebibytes},
		{name: "direct", title: "direct I/O", threads: 8, mebibytes: largeFileMebibytes, target: largeFile},
		{name: "flood", title: "network flood", threads: 4, target: sinkAddress},
		{name: "forks", title: "forks", threads: 2 * cpus},
	}
}

func antagonistNames() (names []string) {
	for _, a := range antagonists() {
		names = append(names, a.name)
	}
	return names
}

func antagonistNamed(name string) antagonist {
	return antagonists()[slices.Index(antagonistNames(), name)]
}

// makeLargeFile returns its path on the machine. It is written once, and kept in the user's cache.
func makeLargeFile() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "headroom", "bench-colocation-large-file")
	if info, err := os.Stat(path); err == nil && info.Size() == largeFileMebibytes<<20 {
		return path, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	block := make([]byte, 1<<20)
	_, _ = rand.Read(block)
	for i := 0; i < largeFileMebibytes && err == nil; i++ {
		_, err = file.Write(block)
	}
	return path, errors.Join(err, file.Sync(), file.Close())
}

// uncache drops one file's clean pages, so that the next to read it does the I/O and is charged for the memory.
func uncache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
