package cold

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// A word is 64 page frames, as in the idle bitmap: https://docs.kernel.org/admin-guide/mm/idle_page_tracking.html.
const wordFrames = 64

// Bits of /proc/kpageflags.
const (
	flagLRU          = 1 << 5
	flagSwapBacked   = 1 << 14
	flagCompoundHead = 1 << 15
	flagCompoundTail = 1 << 16
	flagUnevictable  = 1 << 18
)

// frameRange is the page frames from first up to end.
type frameRange struct{ first, end int64 }

// memoryRanges reads the frames that each memory zone covers, holes included.
func memoryRanges(procRoot string) ([]frameRange, error) {
	text, err := os.ReadFile(filepath.Join(procRoot, "zoneinfo"))
	if err != nil {
		return nil, err
	}
	var ranges []frameRange
	var spanned, present int64
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		switch key {
		case "spanned":
			spanned = n
		case "present":
			present = n
		case "start_pfn:":
			if present > 0 {
				ranges = append(ranges, frameRange{n, n + spanned})
			}
		}
	}
	if len(ranges) == 0 {
		return nil, fmt.Errorf("%s/zoneinfo lists no memory", procRoot)
	}
	return merge(ranges), nil
}

// frames looks up the flags of page frames, and the memory cgroup that each is charged to.
type frames struct {
	flags, owners *os.File
	buffer        [wordFrames * 8]byte
}

func openFrames(procRoot string) (*frames, error) {
	flags, err := os.Open(filepath.Join(procRoot, "kpageflags"))
	if err != nil {
		return nil, err
	}
	owners, err := os.Open(filepath.Join(procRoot, "kpagecgroup"))
	if err != nil {
		_ = flags.Close()
		return nil, err
	}
	return &frames{flags: flags, owners: owners}, nil
}

func (f *frames) close() error { return errors.Join(f.flags.Close(), f.owners.Close()) }

// read returns a word's entries in one of the two files. Those past the end of memory are zero.
func (f *frames) read(file *os.File, word int64) (entries [wordFrames]uint64, err error) {
	n, err := file.ReadAt(f.buffer[:], word*int64(len(f.buffer)))
	if err != nil && !errors.Is(err, io.EOF) {
		return entries, err
	}
	for i := range n / 8 {
		entries[i] = binary.NativeEndian.Uint64(f.buffer[i*8:])
	}
	return entries, nil
}

// coldByInode is cold memory by the inode of its cgroup's directory.
type coldByInode map[uint64]sample.Cold

// count adds to t the evictable pages among a word's idle frames, each weight times. The kernel marks only the first
// (head) frame of a huge page idle, so its other (tail) frames, in this word and the next ones, are counted with it.
func (f *frames) count(t coldByInode, word int64, idle uint64, weight int) error {
	if idle == 0 {
		return nil
	}
	flags, err := f.read(f.flags, word)
	if err != nil {
		return err
	}
	var owners *[wordFrames]uint64
	for i, flag := range flags {
		if idle&(1<<i) == 0 || flag&(flagLRU|flagUnevictable|flagCompoundTail) != flagLRU {
			continue
		}
		pages := 1 + leadingTails(flags[i+1:])
		for next := word + 1; flag&flagCompoundHead != 0 && int64(i+pages) == (next-word)*wordFrames; next++ {
			more, err := f.read(f.flags, next)
			if err != nil {
				return err
			}
			pages += leadingTails(more[:])
		}
		if owners == nil {
			entries, err := f.read(f.owners, word)
			if err != nil {
				return err
			}
			owners = &entries
		}
		cold, amount := t[owners[i]], int64(pages*weight*os.Getpagesize())
		if flag&flagSwapBacked != 0 {
			cold.Anon += amount
		} else {
			cold.File += amount
		}
		t[owners[i]] = cold
	}
	return nil
}

func leadingTails(flags []uint64) int {
	for i, flag := range flags {
		if flag&flagCompoundTail == 0 {
			return i
		}
	}
	return len(flags)
}

func (t coldByInode) result(mount cgroup.Mount, stride int) Result {
	result := Result{Stride: stride, Cgroup: func(path cgroup.Path) *sample.Cold {
		return sumTree(mount.Dir(cgroup.Memory, path), func(dir string) (sample.Cold, bool) {
			owner := inode(dir)
			return t[owner], owner != 0
		})
	}}
	for _, cold := range t {
		add(&result.Node, cold)
	}
	return result
}

// inode is 0 for a file that is not there.
func inode(name string) uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(name, &stat)
	return stat.Ino
}

// isLeaf saves listing a cgroup's many files: a directory with two links has no directories in it.
func isLeaf(dir string) bool {
	var stat unix.Stat_t
	return unix.Stat(dir, &stat) == nil && stat.Nlink == 2
}
