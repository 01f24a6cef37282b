package trafficcontrol

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	// htbMajor is the major number in the tc handles of the HTB (hierarchical token bucket) qdisc and its classes.
	htbMajor = 1
	// queueLength is the length of each leaf class's queue, in packets.
	queueLength = 256
	// quantum is the bytes that a leaf class sends before the next of equal priority: one segmentation-offload packet.
	quantum = 64 << 10
	// rateBurst is long enough that a late timer costs a class none of its guarantee. ceilingBurst is short, because
	// other pods' packets wait behind a burst on the uplink.
	rateBurst, ceilingBurst = 10 * time.Millisecond, time.Millisecond
)

// readTree returns the classes of the device that shapes one direction, which is key.Item.
func readTree(key setting.Key) (string, error) {
	link, err := device(key.Item)
	if link == nil {
		return off, err
	}
	tree, _, err := load(link)
	if link.Attrs().Flags&net.FlagUp == 0 {
		return "down", err
	}
	return tree.String(), err
}

// load returns a device's classes, and the filter that leads to them from each address.
func load(link netlink.Link) (tree setting.Tree, filters map[netip.Addr]*netlink.U32, err error) {
	classes, err := netlink.ClassList(link, 0)
	if err != nil {
		return nil, nil, err
	}
	listed, err := netlink.FilterList(link, netlink.MakeHandle(htbMajor, 0))
	if err != nil {
		return nil, nil, err
	}
	filters = map[netip.Addr]*netlink.U32{}
	members := map[uint32][]netip.Addr{}
	for _, filter := range listed {
		if u32, ok := filter.(*netlink.U32); ok && u32.Sel != nil {
			if address, ok := addressOf(u32.Sel); ok {
				filters[address], members[u32.ClassId] = u32, append(members[u32.ClassId], address)
			}
		}
	}
	for _, class := range classes {
		if htb, ok := class.(*netlink.HtbClass); ok {
			c := setting.TrafficClass{
				ID: uint16(htb.Handle), Rate: htb.Rate, Ceiling: htb.Ceil, Rank: htb.Prio, Addresses: members[htb.Handle],
			}
			if htb.Parent != netlink.HANDLE_ROOT {
				c.Parent = uint16(htb.Parent)
			}
			tree = append(tree, c)
		}
	}
	return tree, filters, nil
}

func writeTree(key setting.Key, text string) error {
	link, err := device(key.Item)
	if err != nil {
		return err
	}
	if text == off {
		return removeTree(link, key.Item)
	}
	wanted, err := setting.ParseTree(text)
	if err != nil {
		return err
	}
	if link == nil {
		link = &netlink.Ifb{LinkAttrs: netlink.LinkAttrs{Name: deviceName(key.Item), TxQLen: queueLength}}
		if err := netlink.LinkAdd(link); err != nil {
			return wrapUnsupported("the ifb device", err)
		}
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return err
	}
	current, filters, err := load(link)
	if err != nil {
		return err
	}
	if !canUpdateInPlace(current, wanted) {
		// With no default class, traffic that no filter knows, such as ARP, passes unshaped.
		root := netlink.NewHtb(netlink.QdiscAttrs{
			LinkIndex: link.Attrs().Index, Parent: netlink.HANDLE_ROOT, Handle: netlink.MakeHandle(htbMajor, 0),
		})
		_ = netlink.QdiscDel(root)
		if err := netlink.QdiscReplace(root); err != nil {
			return wrapUnsupported("the htb qdisc", err)
		}
		filters = nil
	}
	for _, class := range wanted {
		if err := netlink.ClassReplace(htbClass(link, class)); err != nil {
			return wrapUnsupported("an htb class", err)
		}
	}
	return classify(link, key.Item, wanted, filters)
}

// canUpdateInPlace reports whether wanted only adds to current or changes its rates. HTB cannot move a class.
func canUpdateInPlace(current, wanted setting.Tree) bool {
	return len(current) > 0 && !slices.ContainsFunc(current, func(have setting.TrafficClass) bool {
		return !slices.ContainsFunc(wanted, func(want setting.TrafficClass) bool {
			return want.ID == have.ID && want.Parent == have.Parent
		})
	})
}

func htbClass(link netlink.Link, class setting.TrafficClass) *netlink.HtbClass {
	// A burst is at least one Ethernet frame, and fits in 32 bits.
	burst := func(rate uint64, span time.Duration) uint32 {
		return uint32(min(max(rate/uint64(time.Second/span), 1600), 1<<30))
	}
	return netlink.NewHtbClass(
		netlink.ClassAttrs{
			LinkIndex: link.Attrs().Index, Parent: netlink.MakeHandle(htbMajor, class.Parent),
			Handle: netlink.MakeHandle(htbMajor, class.ID),
		},
		netlink.HtbClassAttrs{
			Rate: class.Rate * 8, Ceil: class.Ceiling * 8,
			Buffer: burst(class.Rate, rateBurst), Cbuffer: burst(class.Ceiling, ceilingBurst),
			Prio: class.Rank, Quantum: quantum,
		})
}

// classify updates the u32 filters that send each pod's address to its class.
func classify(link netlink.Link, direction string, tree setting.Tree, existing map[netip.Addr]*netlink.U32) error {
	classOf := map[netip.Addr]uint32{}
	for _, class := range tree {
		for _, address := range class.Addresses {
			classOf[address] = netlink.MakeHandle(htbMajor, class.ID)
		}
	}
	for address, filter := range existing {
		if classOf[address] == filter.ClassId {
			delete(classOf, address)
		} else if err := netlink.FilterDel(filter); err != nil {
			return wrapUnsupported("removing a u32 filter", err)
		}
	}
	for address, class := range classOf {
		attrs := netlink.FilterAttrs{
			LinkIndex: link.Attrs().Index, Parent: netlink.MakeHandle(htbMajor, 0), Priority: 1, Protocol: unix.ETH_P_IP,
		}
		if address.Is6() {
			attrs.Priority, attrs.Protocol = 2, unix.ETH_P_IPV6
		}
		filter := &netlink.U32{FilterAttrs: attrs, ClassId: class, Sel: selector(address, direction)}
		if err := netlink.FilterAdd(filter); err != nil {
			return wrapUnsupported("the u32 filter", err)
		}
	}
	return nil
}

// selector matches the source of a packet that leaves a pod, or the destination of one that goes to it.
func selector(address netip.Addr, direction string) *netlink.TcU32Sel {
	bytes := address.AsSlice()
	offset := 12 // of the source address in an IPv4 header; the destination follows it
	if address.Is6() {
		offset = 8 // the same in IPv6
	}
	if direction == setting.Ingress {
		offset += len(bytes)
	}
	sel := &netlink.TcU32Sel{
		Flags: netlink.TC_U32_TERMINAL, Nkeys: uint8(len(bytes) / 4), Keys: make([]netlink.TcU32Key, len(bytes)/4),
	}
	for i := range sel.Keys {
		sel.Keys[i] = netlink.TcU32Key{
			Mask: 0xffffffff, Val: binary.BigEndian.Uint32(bytes[4*i:]), Off: int32(offset + 4*i),
		}
	}
	return sel
}

func addressOf(sel *netlink.TcU32Sel) (netip.Addr, bool) {
	var bytes []byte
	for _, key := range sel.Keys {
		bytes = binary.BigEndian.AppendUint32(bytes, key.Val)
	}
	return netip.AddrFromSlice(bytes)
}

// removeTree first removes the redirect from every veth, even those of pods that the koordlet has no record of.
func removeTree(link netlink.Link, direction string) error {
	if link == nil {
		return nil
	}
	links, err := netlink.LinkList()
	if err != nil {
		return err
	}
	for _, veth := range links {
		if veth.Type() == "veth" {
			if err := removeRedirect(veth, direction); err != nil {
				return err
			}
		}
	}
	return netlink.LinkDel(link)
}
