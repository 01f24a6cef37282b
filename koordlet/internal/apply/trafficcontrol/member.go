package trafficcontrol

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// filterPriority marks our filters, and runs them after any that a CNI adds. A packet that comes back from the IFB
// (intermediate functional block) device that shapes it skips the rest of the filters, network policy included.
const filterPriority = 0xfe48

// podLinks finds the host's end of a pod's veth pair.
type podLinks struct {
	mount    cgroup.Mount
	procRoot string
}

func (p podLinks) find(pod cgroup.Path) (netlink.Link, error) {
	pids, err := p.mount.Processes(pod)
	if len(pids) == 0 {
		return nil, errors.Join(err, fs.ErrNotExist)
	}
	namespace, err := netns.GetFromPath(filepath.Join(p.procRoot, strconv.Itoa(p.sandboxPID(pids)), "ns/net"))
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	inside, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	defer inside.Close()
	links, err := inside.LinkList()
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		if link.Type() != "veth" || link.Attrs().NetNsID < 0 {
			continue
		}
		peer, err := netlink.LinkByIndex(link.Attrs().ParentIndex)
		if err == nil && peer.Type() == "veth" && peer.Attrs().ParentIndex == link.Attrs().Index {
			return peer, nil
		}
	}
	if len(links) <= 1 {
		return nil, fs.ErrNotExist // the CNI has taken its link away
	}
	return nil, errors.New("the pod has no veth to the host, so its traffic cannot be shaped")
}

// sandboxPID returns the pod's oldest process, whose namespace no container can swap for another.
func (p podLinks) sandboxPID(pids []int) (oldest int) {
	proc, _ := procfs.NewFS(p.procRoot)
	started := uint64(math.MaxUint64)
	for _, pid := range pids {
		process, err := proc.Proc(pid)
		if err != nil {
			continue
		}
		if stat, err := process.Stat(); err == nil && stat.Starttime < started {
			oldest, started = pid, stat.Starttime
		}
	}
	return oldest
}

// filterParent returns the clsact hook for a direction on the host's end of the veth, where a pod's egress is ingress.
func filterParent(direction string) uint32 {
	if direction == setting.Egress {
		return netlink.HANDLE_MIN_INGRESS
	}
	return netlink.HANDLE_MIN_EGRESS
}

// clsactQdisc returns the link's clsact or ingress qdisc, or nil.
func clsactQdisc(link netlink.Link) (netlink.Qdisc, error) {
	qdiscs, err := netlink.QdiscList(link)
	i := slices.IndexFunc(qdiscs, func(q netlink.Qdisc) bool { return q.Attrs().Parent == netlink.HANDLE_CLSACT })
	if i >= 0 {
		return qdiscs[i], nil
	}
	return nil, err
}

func filtersOn(link netlink.Link, direction string) (ours, others []netlink.Filter, err error) {
	filters, err := netlink.FilterList(link, filterParent(direction))
	for _, filter := range filters {
		if filter.Attrs().Priority == filterPriority {
			ours = append(ours, filter)
		} else {
			others = append(others, filter)
		}
	}
	return ours, others, err
}

// readMember reports whether a pod's traffic in one direction is redirected to the IFB device that shapes it. It
// returns "stale" if our filter points at some other device, such as one that was deleted.
func (p podLinks) readMember(key setting.Key) (string, error) {
	link, err := p.find(key.Cgroup)
	if err != nil {
		return "", err
	}
	ours, _, err := filtersOn(link, key.Item)
	if err != nil || len(ours) == 0 {
		return off, err
	}
	target, err := device(key.Item)
	// A qdisc's u32 filters of one priority are listed together, so the other direction's filter is here too.
	for _, filter := range ours {
		if u32, ok := filter.(*netlink.U32); ok && target != nil && u32.RedirIndex == target.Attrs().Index {
			return setting.Yes, nil
		}
	}
	return "stale", err
}

func (p podLinks) writeMember(key setting.Key, text string) error {
	link, err := p.find(key.Cgroup)
	if err != nil {
		return err
	}
	if err := removeRedirect(link, key.Item); err != nil || text != setting.Yes {
		return err
	}
	target, err := device(key.Item)
	if target == nil {
		return errors.Join(err, fmt.Errorf("there is no %s device", deviceName(key.Item)))
	}
	qdisc, err := clsactQdisc(link)
	if err != nil {
		return err
	}
	if _, others, _ := filtersOn(link, key.Item); len(others) > 0 || (qdisc != nil && qdisc.Type() != "clsact") {
		return fmt.Errorf("the CNI filters %s itself, so this pod is left to it", link.Attrs().Name)
	}
	if qdisc == nil {
		attrs := netlink.QdiscAttrs{
			LinkIndex: link.Attrs().Index, Parent: netlink.HANDLE_CLSACT, Handle: netlink.MakeHandle(0xffff, 0),
		}
		if err := netlink.QdiscAdd(&netlink.Clsact{QdiscAttrs: attrs}); err != nil {
			return wrapUnsupported("the clsact qdisc", err)
		}
	}
	return wrapUnsupported("the mirred action", netlink.FilterAdd(&netlink.U32{
		FilterAttrs: ourFilter(link, key.Item),
		Actions:     []netlink.Action{netlink.NewMirredAction(target.Attrs().Index)},
	}))
}

func ourFilter(link netlink.Link, direction string) netlink.FilterAttrs {
	return netlink.FilterAttrs{
		LinkIndex: link.Attrs().Index, Parent: filterParent(direction), Priority: filterPriority, Protocol: unix.ETH_P_ALL,
	}
}

// removeRedirect removes our filter, and the clsact qdisc with it if that leaves it empty.
func removeRedirect(link netlink.Link, direction string) error {
	ours, _, err := filtersOn(link, direction)
	if len(ours) == 0 {
		return err
	}
	if err := netlink.FilterDel(&netlink.U32{FilterAttrs: ourFilter(link, direction)}); err != nil {
		return err
	}
	for _, side := range []string{setting.Egress, setting.Ingress} {
		if ours, others, err := filtersOn(link, side); err != nil || len(ours)+len(others) > 0 {
			return err
		}
	}
	qdisc, err := clsactQdisc(link)
	if qdisc == nil {
		return err
	}
	return netlink.QdiscDel(qdisc)
}
