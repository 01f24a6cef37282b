package setting

// CPU controls.
const (
	CPUShares Control = "cpu.shares" // 2 to 262144
	CPUQuota  Control = "cpu.quota"  // µs per 100 ms, or Max
	CPUBurst  Control = "cpu.burst"  // µs per 100 ms, at most the quota
	// CPUIdle is Idle or NotIdle. An idle cgroup has no shares, so it drops a CPUShares setting.
	CPUIdle     Control = "cpu.idle"
	CPUIdentity Control = "cpu.bvt_warp_ns" // -1 to 2; Anolis
	CPUs        Control = "cpuset.cpus"     // a list, never empty
	Mems        Control = "cpuset.mems"     // a list, never empty
)

// Idle is a value of CPUIdle.
const Idle = "1"

// NotIdle is the other. It carries the cgroup's shares, because the kernel forgets them while it is idle.
func NotIdle(shares uint64) string { return "0 " + Number(shares) }

// Memory controls.
const (
	MemoryLimit Control = "memory.limit" // bytes, or Max
	MemoryMin   Control = "memory.min"   // bytes
	MemoryLow   Control = "memory.low"   // bytes
	MemoryHigh  Control = "memory.high"  // bytes, or Max
	// MemoryFile is the memory controller's file named by Item, which holds one number.
	MemoryFile Control = "memory"
)

// Controls that hold no value of their own. Both take Yes.
const (
	// Attach puts a host application under the cpu and cpuset controllers.
	Attach Control = "attach"
	// Mark writes nothing. The journal keeps it while its cgroup exists, which lets a policy remember Item.
	Mark Control = "mark"

	Yes = "yes"
)
