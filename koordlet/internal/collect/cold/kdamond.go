package cold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"headroom.dev/headroom/internal/kernelfile"
	"headroom.dev/headroom/internal/statefile"
)

const (
	kdamondsDir  = "kernel/mm/damon/admin/kdamonds"
	ownerFile    = "kdamond.json"
	ownerVersion = 1
)

// ownerRecord records that kdamond 0 (DAMON's first kernel thread) is ours, so that the next koordlet can stop it after a
// crash. Another program that sets DAMON up creates the sysfs directory again, which changes its inode.
type ownerRecord struct {
	statefile.Header
	BootID string `json:"bootID"`
	Inode  uint64 `json:"inode"`
}

// kdamond is the koordlet's use of DAMON's sysfs interface. That interface has one user at a time: adding a kdamond to
// it would wipe out the others.
type kdamond struct {
	config Config
	err    error // of the first write that failed
}

func createKdamond(config Config) (*kdamond, error) {
	k := &kdamond{config: config}
	if _, err := os.Stat(k.path("../nr_kdamonds")); err != nil {
		return nil, err
	}
	if config.ReadOnly {
		return nil, errors.New("not started in a dry run")
	}
	if err := k.release(); err != nil {
		return nil, err
	}
	if count, err := readNumber(k.path("../nr_kdamonds")); err != nil {
		return nil, err
	} else if count > 0 {
		return nil, errors.New("another program has set up a kdamond, which is left alone")
	}
	k.set("../nr_kdamonds", "1")
	if k.err != nil {
		return nil, k.err
	}
	record := k.identity()
	if err := statefile.SaveUnsynced(filepath.Join(config.StateDir, ownerFile), ownerVersion, &record); err != nil {
		k.set("../nr_kdamonds", "0")
		return nil, fmt.Errorf("record the kdamond as ours: %v", err) //nolint:errorlint // a missing directory is not a missing DAMON
	}
	return k, nil
}

// StopKdamond stops a kdamond that a koordlet left running when it was killed, and no other.
func StopKdamond(procRoot, sysRoot, stateDir string) error {
	return (&kdamond{config: Config{ProcRoot: procRoot, SysRoot: sysRoot, StateDir: stateDir}}).release()
}

func (k *kdamond) identity() ownerRecord {
	bootID, _ := os.ReadFile(filepath.Join(k.config.ProcRoot, "sys/kernel/random/boot_id"))
	return ownerRecord{
		Header: statefile.Header{Version: ownerVersion}, BootID: strings.TrimSpace(string(bootID)),
		Inode: inode(k.path(".")),
	}
}

func (k *kdamond) isOurs() bool {
	var recorded ownerRecord
	found, _ := statefile.Load(filepath.Join(k.config.StateDir, ownerFile), ownerVersion, &recorded)
	return found && recorded.Inode != 0 && recorded == k.identity()
}

// release stops and removes the kdamond if it is ours.
func (k *kdamond) release() error {
	if k.isOurs() {
		k.set("state", "off") // fails if it is not on
		k.err = nil
		k.set("../nr_kdamonds", "0")
		if k.err != nil {
			return k.err
		}
	}
	if err := os.Remove(filepath.Join(k.config.StateDir, ownerFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// command writes a command to the kdamond's state file. That blocks until its current aggregation interval ends.
func (k *kdamond) command(name string) error {
	if !k.isOurs() {
		return errors.New("another program has replaced our kdamond")
	}
	return kernelfile.Write(k.path("state"), name)
}

func (k *kdamond) path(name string) string {
	return filepath.Join(k.config.SysRoot, kdamondsDir, "0", name)
}

func (k *kdamond) setNumber(name string, value int64) { k.set(name, strconv.FormatInt(value, 10)) }

func (k *kdamond) set(name, value string) {
	if k.err == nil {
		k.err = kernelfile.Write(k.path(name), value)
	}
}
