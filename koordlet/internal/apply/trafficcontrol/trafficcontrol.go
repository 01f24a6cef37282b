// Package trafficcontrol shapes pods' bandwidth in both directions with tc, through netlink.
//
// It adds no qdisc to the node's uplink and replaces none anywhere. A filter on the host's end of a pod's veth sends
// its packets through an IFB (intermediate functional block) device of ours, which has a tree of HTB (hierarchical
// token bucket) classes. There a packet still has the pod's own address, before any NAT or encapsulation.
package trafficcontrol

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// off is what Read returns for an HTB tree that does not exist, and for a pod whose traffic does not go through one.
const off = "off"

// New returns the accessors for the HTB trees (NetTree) and for the filter that sends a pod's traffic to one
// (NetMember). They act in the network namespace of the calling thread.
func New(mount cgroup.Mount, procRoot string) writer.Accessors {
	pods := podLinks{mount: mount, procRoot: procRoot}
	// Packets sent to a device that is gone are lost, so a tree comes before the filters that send pods' traffic to it,
	// and goes after them.
	return writer.Accessors{
		setting.NetTree: {
			Read: readTree, Write: writeTree, SoleWriter: true, Stage: stages(writer.StageLoosen, writer.StageLast),
		},
		setting.NetMember: {
			Read: pods.readMember, Write: pods.writeMember, SoleWriter: true,
			Stage: stages(writer.StageMain, writer.StageFirst),
		},
	}
}

// stages says when to write: in the first stage when turning something on, and in the second when turning it off.
func stages(turningOn, turningOff writer.Stage) func(from, to string) writer.Stage {
	return func(_, to string) writer.Stage {
		if to == off {
			return turningOff
		}
		return turningOn
	}
}

func deviceName(direction string) string { return "hr-" + direction }

// device returns a direction's IFB device, or nil.
func device(direction string) (netlink.Link, error) {
	link, err := netlink.LinkByName(deviceName(direction))
	if errors.As(err, &netlink.LinkNotFoundError{}) {
		return nil, nil
	}
	if err == nil && link.Type() != "ifb" {
		return nil, fmt.Errorf("link %s is not ours; rename it", deviceName(direction))
	}
	return link, err
}

// wrapUnsupported names what the kernel lacks. The kernel returns ENOENT for an unknown qdisc or filter, which must not
// be mistaken for a deleted pod.
func wrapUnsupported(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.EOPNOTSUPP):
		return fmt.Errorf("%s is %w", what, writer.ErrUnsupported)
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
}
