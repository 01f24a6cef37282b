package hoststat

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
)

// relistPeriod spaces out listings of all links, which are long: each pod has one.
const relistPeriod = 2 * time.Minute

// Links reads the traffic of the node's uplinks (its physical links, or else those of its default routes) over netlink,
// in the caller's network namespace.
type Links struct {
	sysRoot  string
	now      func() time.Time
	listedAt time.Time
	uplinks  []uplink
}

type uplink struct {
	index     int
	speedBits int64 // per second; 0 if unknown
	counters  statfile.Counters
}

// NewLinks returns a Links. It asks sysfs only for speeds, on kernels before 5.6.
func NewLinks(sysRoot string, now func() time.Time) *Links { return &Links{sysRoot: sysRoot, now: now} }

// Read returns each uplink's traffic since the last Read. An uplink that is seen for the first time is left out.
func (l *Links) Read() ([]sample.Link, error) {
	if len(l.uplinks) == 0 || l.listedAt.IsZero() || l.now().Sub(l.listedAt) >= relistPeriod {
		if err := l.relist(); err != nil {
			return nil, err
		}
	}
	if len(l.uplinks) == 0 {
		return nil, errors.New("no physical link is up, and there is no default route")
	}
	var links []sample.Link
	for i := range l.uplinks {
		up := &l.uplinks[i]
		link, err := netlink.LinkByIndex(up.index)
		if err != nil || link.Attrs().Statistics == nil {
			l.listedAt = time.Time{}
			continue
		}
		attrs := link.Attrs()
		if rates, ok := up.counters.Rates(l.now(), attrs.Statistics.RxBytes, attrs.Statistics.TxBytes); ok {
			links = append(links, sample.Link{
				Name: attrs.Name, Traffic: sample.Traffic{Receive: rates[0], Transmit: rates[1], SpeedBits: up.speedBits},
			})
		}
	}
	return links, nil
}

// MayKnowSpeed is false while the last listing of the links is current, and none of them reported a speed.
func (l *Links) MayKnowSpeed() bool {
	return l.now().Sub(l.listedAt) >= relistPeriod ||
		slices.ContainsFunc(l.uplinks, func(up uplink) bool { return up.speedBits > 0 })
}

func (l *Links) relist() error {
	all, err := netlink.LinkList()
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return fmt.Errorf("list links: %w", err)
	}
	chosen := physicalLinks(all)
	if len(chosen) == 0 {
		chosen = defaultRouteLinks(all)
	}
	uplinks := make([]uplink, len(chosen))
	for i, link := range chosen {
		uplinks[i] = uplink{index: link.Index, speedBits: l.speedBits(link)}
		if old := slices.IndexFunc(l.uplinks, func(u uplink) bool { return u.index == link.Index }); old >= 0 {
			uplinks[i].counters = l.uplinks[old].counters
		}
	}
	l.uplinks, l.listedAt = uplinks, l.now()
	return nil
}

// physicalLinks leaves out bonds, bridges, VLANs and tunnels, whose traffic also crosses a physical link.
func physicalLinks(all []netlink.Link) []*netlink.LinkAttrs {

	physical := map[int]bool{}
	for _, link := range all {
		attrs := link.Attrs()
		physical[attrs.Index] = (link.Type() == "device" || link.Type() == "ipoib") &&
			attrs.Flags&net.FlagUp != 0 && attrs.Flags&net.FlagLoopback == 0
	}
	var chosen []*netlink.LinkAttrs
	for _, link := range all {
		// A virtual function under a synthetic NIC (Azure) is counted by that NIC.
		if attrs := link.Attrs(); physical[attrs.Index] && !physical[attrs.MasterIndex] {
			chosen = append(chosen, attrs)
		}
	}
	return chosen
}

// defaultRouteLinks is for nodes that have no physical link because they are containers themselves, as in kind.
func defaultRouteLinks(all []netlink.Link) []*netlink.LinkAttrs {
	routes, _ := netlink.RouteList(nil, netlink.FAMILY_ALL)
	routes = slices.DeleteFunc(routes, func(r netlink.Route) bool { return r.Dst != nil && !r.Dst.IP.IsUnspecified() })
	var chosen []*netlink.LinkAttrs
	for _, link := range all {
		if slices.ContainsFunc(routes, func(r netlink.Route) bool { return r.LinkIndex == link.Attrs().Index }) {
			chosen = append(chosen, link.Attrs())
		}
	}
	return chosen
}

// speedBits returns bits per second, or 0 for a link that does not know its speed, such as virtio's.
func (l *Links) speedBits(link *netlink.LinkAttrs) int64 {
	megabits, err := ethtoolSpeed(link.Index)
	if err != nil {
		text, _ := os.ReadFile(filepath.Join(l.sysRoot, "class/net", link.Name, "speed"))
		megabits, _ = strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	}
	return max(megabits, 0) * 1e6
}

// ethtoolSpeed returns megabits per second, or -1: https://docs.kernel.org/networking/ethtool-netlink.html#linkmodes-get.
func ethtoolSpeed(index int) (int64, error) {
	family, err := netlink.GenlFamilyGet(unix.ETHTOOL_GENL_NAME)
	if err != nil {
		return 0, err
	}
	header := nl.NewRtAttr(unix.ETHTOOL_A_LINKMODES_HEADER|unix.NLA_F_NESTED, nil)
	header.AddRtAttr(unix.ETHTOOL_A_HEADER_DEV_INDEX, nl.Uint32Attr(uint32(index)))
	header.AddRtAttr(unix.ETHTOOL_A_HEADER_FLAGS, nl.Uint32Attr(unix.ETHTOOL_FLAG_COMPACT_BITSETS))
	request := nl.NewNetlinkRequest(int(family.ID), 0)
	request.AddRawData([]byte{unix.ETHTOOL_MSG_LINKMODES_GET, unix.ETHTOOL_GENL_VERSION, 0, 0})
	request.AddRawData(header.Serialize())
	replies, err := request.Execute(unix.NETLINK_GENERIC, 0)
	if err != nil {
		return 0, err
	}
	for _, reply := range replies {
		attributes, _ := nl.ParseRouteAttr(reply[min(nl.SizeofGenlmsg, len(reply)):])
		for _, attribute := range attributes {
			if attribute.Attr.Type == unix.ETHTOOL_A_LINKMODES_SPEED && len(attribute.Value) == 4 {
				return int64(int32(nl.NativeEndian().Uint32(attribute.Value))), nil
			}
		}
	}
	return -1, nil
}
