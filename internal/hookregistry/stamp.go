package hookregistry

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// timestampGranularity is more than the coarsest step of a file system's timestamps.
const timestampGranularity = 3 * time.Second

// stamp is enough of a path's metadata to tell that it has changed.
type stamp struct {
	path          string
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

// statStamp follows links. A path that doesn't exist has a stamp too.
func statStamp(path string) stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return stamp{path: path}
	}
	return stamp{path: path, device: stat.Dev, inode: stat.Ino, size: stat.Size, changed: stat.Ctim}
}

// stamps are those of a directory and its files, taken before they were read.
type stamps []stamp

// settled is false if a path changed so lately that a second change could leave its stamp the same.
func (all stamps) settled(now time.Time) bool {
	return !slices.ContainsFunc(all, func(s stamp) bool { return now.Sub(time.Unix(s.changed.Unix())) < timestampGranularity })
}

// unchanged reports whether there are stamps, and nothing has changed since they were taken.
func (all stamps) unchanged() bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(s stamp) bool { return statStamp(s.path) != s })
}
