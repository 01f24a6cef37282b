package sloconfig

import (
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/strictjson"
)

func checkQoS(c checker, written *slo.ResourceQOSStrategy) {
	s := (&slo.NodeSLOSpec{ResourceQOSStrategy: written}).WithDefaults().ResourceQOSStrategy
	oneOf(c.child("policies"), "cpuPolicy", s.Policies.CPUPolicy, slo.CPUQOSGroupIdentity, slo.CPUQOSCoreSched)
	oneOf(c.child("policies"), "netQOSPolicy", s.Policies.NetQOSPolicy, slo.NetQOSTC, slo.NetQOSTerway)
	checkClass(c.child("lsrClass"), s.LSRClass)
	checkClass(c.child("lsClass"), s.LSClass)
	checkClass(c.child("beClass"), s.BEClass)
	checkClass(c.child("systemClass"), s.SystemClass)
	checkClass(c.child("cgroupRoot"), s.CgroupRoot)
}

func checkClass(c checker, class *slo.ResourceQOS) {
	within(c.child("cpuQOS"), "groupIdentity", class.CPUQOS.GroupIdentity, -1, 2)
	within(c.child("cpuQOS"), "schedIdle", class.CPUQOS.SchedIdle, 0, 1)
	checkMemory(c.child("memoryQOS"), &class.MemoryQOS.MemoryQOS)
	checkResctrl(c.child("resctrlQOS"), class.ResctrlQOS)
	checkDirection(c.child("networkQOS"), "ingress", class.NetworkQOS.IngressRequest, class.NetworkQOS.IngressLimit)
	checkDirection(c.child("networkQOS"), "egress", class.NetworkQOS.EgressRequest, class.NetworkQOS.EgressLimit)
	for i := range class.BlkIOQOS.Blocks {
		checkBlock(c.child("blkioQOS").child("blocks").index(i), &class.BlkIOQOS.Blocks[i])
	}
}

func checkMemory(c checker, m *slo.MemoryQOS) {
	within(c, "minLimitPercent", m.MinLimitPercent, 0, maxPercent)
	within(c, "lowLimitPercent", m.LowLimitPercent, 0, maxPercent)
	within(c, "throttlingPercent", m.ThrottlingPercent, 0, 100)
	within(c, "oomKillGroup", m.OomKillGroup, 0, 1)
	within(c, "wmarkRatio", m.WmarkRatio, 0, 100)
	within(c, "wmarkScalePermill", m.WmarkScalePermill, 1, 1000)
	within(c, "wmarkMinAdj", m.WmarkMinAdj, -25, 50)
	within(c, "priorityEnable", m.PriorityEnable, 0, 1)
	within(c, "priority", m.Priority, 0, 12)
	within(c, "pageCacheLimitPercent", m.PageCacheLimitPercent, 0, 100)
	within(c, "pageCacheLimitSize", m.PageCacheLimitSize, 0, unbounded)
}

func checkResctrl(c checker, r *slo.ResctrlQOSCfg) {
	within(c, "catRangeStartPercent", r.CATRangeStartPercent, 0, 100)
	within(c, "catRangeEndPercent", r.CATRangeEndPercent, 0, 100)
	below(c, "catRangeStartPercent", r.CATRangeStartPercent, "catRangeEndPercent", r.CATRangeEndPercent)
	within(c, "mbaPercent", r.MBAPercent, 0, 100)
}

func checkDirection(c checker, direction string, request, limit *intstr.IntOrString) {
	read := func(name string, value *intstr.IntOrString) (float64, bool) {
		if value.Type == intstr.Int {
			within(c, name, &value.IntVal, 0, 100)
			return float64(value.IntVal), true
		}
		rate, err := strictjson.ParseQuantity(value.StrVal)
		if err != nil || rate.Sign() < 0 {
			c.invalid(name, value.StrVal, `must be a percentage such as 50, or bits per second such as "50M"`)
			return 0, false
		}
		return rate.AsApproximateFloat64(), true
	}
	guaranteed, requestOK := read(direction+"Request", request)
	ceiling, limitOK := read(direction+"Limit", limit)
	if requestOK && limitOK && request.Type == limit.Type && guaranteed > ceiling {
		c.invalid(direction+"Request", request.String(), "must not exceed %sLimit, which is %s", direction, limit)
	}
}

func checkBlock(c checker, block *slo.BlockCfg) {
	if block.Name == "" {
		c.add(field.Required(c.at.Child("name"), "name a disk, such as /dev/sda"))
	}
	oneOf(c, "type", block.Type, slo.BlockDevice, slo.BlockVolumeGroup, slo.BlockPodVolume)
	c, io := c.child("ioCfg"), &block.IOCfg
	within(c, "readIOPS", io.ReadIOPS, 0, unbounded)
	within(c, "writeIOPS", io.WriteIOPS, 0, unbounded)
	within(c, "readBPS", io.ReadBPS, 0, unbounded)
	within(c, "writeBPS", io.WriteBPS, 0, unbounded)
	within(c, "ioWeightPercent", io.IOWeightPercent, 1, 100)
	within(c, "readLatency", io.ReadLatency, 0, unbounded)
	within(c, "writeLatency", io.WriteLatency, 0, unbounded)
	within(c, "readLatencyPercent", io.ReadLatencyPercent, 0, 100)
	within(c, "writeLatencyPercent", io.WriteLatencyPercent, 0, 100)
	within(c, "modelReadBPS", io.ModelReadBPS, 1, unbounded)
	within(c, "modelWriteBPS", io.ModelWriteBPS, 1, unbounded)
	within(c, "modelReadSeqIOPS", io.ModelReadSeqIOPS, 1, unbounded)
	within(c, "modelWriteSeqIOPS", io.ModelWriteSeqIOPS, 1, unbounded)
	within(c, "modelReadRandIOPS", io.ModelReadRandIOPS, 1, unbounded)
	within(c, "modelWriteRandIOPS", io.ModelWriteRandIOPS, 1, unbounded)
}
