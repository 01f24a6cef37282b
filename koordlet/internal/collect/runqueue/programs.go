package runqueue

import (
	"time"

	"github.com/cilium/ebpf/asm"
)

// Each CPU has three clocks, which run while it is in one state:
//
//	batch  it runs batch
//	spare  it runs batch, and would be idle otherwise
//	idle   it is idle
//
// The programs read the clocks when a service's thread begins to wait, and again when it gets a CPU. With spare and idle
// added up over the neighbouring CPUs that the thread may use, the part of the wait that is due to batch is
//
//	max(batch on its own CPU, min(spare, wait - idle)) - wakeupLatency
//
// Not every thread that waits holds anything up: runtimes wake threads that look for work, find none and sleep again.
// So what is beyond the batch on its own CPU stays pending until the thread leaves the CPU. If it then sleeps, that part
// counts for at most a multiple of the time that it ran.
//
// A clock is one word, so that another CPU reads it whole. Stopped, it is the total in nanoseconds, which is even.
// Running, it is the total less the time at which it started, plus 1.

// class is what a task is to the programs.
type class = int32

const (
	classUnknown class = iota // a CPU's task, until its first switch
	classIdle
	classBatch
	classOther
	classFirstService // each service has a class of its own
)

const (
	maxCPUs = 1024
	// neighbours is the size of the blocks of consecutive CPUs whose clocks are added up. It keeps the cost of a wait the
	// same on any machine, and the kernel does not search all CPUs either. A byte of a CPU mask covers one block.
	neighbours = 8
	// maxDepth is how many cgroups, from a task's own upwards, are searched for a pod's. throttleDepth is how many are
	// checked for throttling.
	maxDepth, throttleDepth = 8, 4
	// wakeupLatency is about what it takes to wake a thread on an idle CPU. That much of a wait is not due to batch.
	wakeupLatency = 20 * time.Microsecond
	// ownFactor is that multiple for a thread that waited behind its own service, and otherFactor for any other. Behind
	// its own service, the work that could have run in parallel is all that was lost. With these, the delay of a Go
	// service is about the rise in its mean latency; with no bound it is 4 times that.
	ownFactor, otherFactor = 1, 4
)

// The offsets in each table's records.
const (
	// clocks has a record for each block of CPUs, with a word for each CPU at each offset.
	clockBatch, clockSpare, clockIdle = 0, 8 * neighbours, 16 * neighbours
	clocksBytes                       = 32 * neighbours

	// cpus has the class of each CPU's task, and the last task other than batch that lost the CPU and still wants it.
	// For a service's thread it has the pending delay, its factor, and when the thread got the CPU.
	cpuClass, cpuPreempted          = 0, 8
	cpuPending, cpuFactor, cpuSince = 16, 24, 32
	cpuBytes                        = 64 // a cache line

	// groups has a record for each cgroup of the cpu controller, by the kernel's small ID for it. The word at groupClass
	// is the cgroup's serial number<<32 | the generation<<16 | its class. groupThrottled is its throttled time when last
	// read, and groupThrottledAt when that was seen to change.
	groupClass, groupThrottled, groupThrottledAt = 0, 8, 16
	groupBytes                                   = 32

	// waits has a record for each waiting thread, by a hash of its address. A collision loses one wait.
	waitTask, waitSince, waitCPU, waitAllowed = 0, 8, 16, 24
	waitBatch, waitSpare, waitIdle            = 32, 40, 48
	waitBytes                                 = 64
)

// generator writes the programs for one kernel and one set of maps.
type generator struct {
	assembler
	*layout
	*tables
}

// onWakeup returns the program for sched_wakeup and sched_wakeup_new, whose argument is the task.
func onWakeup(l *layout, t *tables) asm.Instructions {
	g := &generator{layout: l, tables: t}
	g.emit(asm.LoadMem(asm.R6, asm.R1, 0, asm.DWord))
	g.classify()
	g.unless(asm.R8, asm.JLT, classFirstService, func() {
		g.readTime()
		g.readKernel(asm.R7, asm.R6, g.taskCPU, asm.Word)
		g.unless(asm.R7, asm.JGE, maxCPUs, g.beginWait)
	})
	return g.finish()
}

// onSwitch returns the program for sched_switch, whose arguments are whether this is a preemption, the previous task
// and the next.
func onSwitch(l *layout, t *tables) asm.Instructions {
	g := &generator{layout: l, tables: t}
	g.emit(
		asm.LoadMem(asm.R7, asm.R1, 0, asm.DWord),
		asm.LoadMem(asm.R6, asm.R1, 8, asm.DWord),
		asm.LoadMem(asm.R0, asm.R1, 16, asm.DWord),
	)
	g.store(varNext, asm.R0)
	g.readTime()
	g.emit(asm.FnGetSmpProcessorId.Call())
	g.store(varCPU, asm.R0)
	g.unless(asm.R0, asm.JGE, maxCPUs, func() {
		g.switchOut()
		g.load(asm.R6, varNext)
		g.classify()
		g.switchIn()
		g.unless(asm.R8, asm.JLT, classFirstService, g.endWait)
	})
	return g.finish()
}

// readTime sets varNow to an even number of nanoseconds.
func (g *generator) readTime() {
	g.emit(asm.FnKtimeGetNs.Call(), asm.And.Imm(asm.R0, ^1))
	g.store(varNow, asm.R0)
}

// classify takes a task in R6. It puts the task's class in R8 and its record of groups in R9, sets varTaskGroup, and
// overwrites R7.
func (g *generator) classify() {
	g.readKernel(asm.R7, asm.R6, g.taskGroup, asm.DWord)
	g.store(varTaskGroup, asm.R7)
	g.readKernel(asm.R0, asm.R7, g.groupCSS+g.cssID, asm.Word)
	g.record(asm.R9, g.groups)
	g.readKernel(asm.R8, asm.R7, g.groupCSS+g.cssSerial, asm.DWord)
	g.emit(
		asm.LSh.Imm(asm.R8, 16),
		asm.LoadMapValue(asm.R1, g.generation.FD(), 0),
		asm.LoadMem(asm.R1, asm.R1, 0, asm.Half),
		asm.Or.Reg(asm.R8, asm.R1),
		asm.LSh.Imm(asm.R8, 16),
		// If the record is of this cgroup and generation, only its class is left.
		asm.LoadMem(asm.R0, asm.R9, groupClass, asm.DWord),
		asm.Xor.Reg(asm.R0, asm.R8),
	)
	g.unless(asm.R0, asm.JLE, 0xffff, func() {
		g.lookUpClass()
		g.emit(asm.Or.Reg(asm.R8, asm.R0), asm.StoreMem(asm.R9, groupClass, asm.R8, asm.DWord))
	})
	g.emit(asm.Mov.Reg(asm.R8, asm.R0))
}

// lookUpClass takes a task_group in R7, which it overwrites. It puts in R0 the class of the nearest cgroup that has one.
func (g *generator) lookUpClass() {
	found, done := g.newLabel(), g.newLabel()
	for range maxDepth {
		g.readKernel(asm.R0, asm.R7, g.groupCSS+g.cssCgroup, asm.DWord)
		g.readKernel(asm.R0, asm.R0, g.cgroupNode, asm.DWord)
		g.readKernel(asm.R0, asm.R0, g.nodeID, asm.DWord)
		g.emit(
			asm.LoadMapPtr(asm.R1, g.classes.FD()),
			asm.Mov.Reg(asm.R2, asm.RFP),
			asm.Add.Imm(asm.R2, int32(varRead)),
			asm.FnMapLookupElem.Call(),
			asm.JNE.Imm(asm.R0, 0, found),
		)
		g.readKernel(asm.R7, asm.R7, g.groupParent, asm.DWord)
		g.unless(asm.R7, asm.JNE, 0, func() {
			g.emit(asm.Mov.Imm(asm.R0, classOther), asm.Ja.Label(done))
		})
	}
	g.emit(asm.Mov.Imm(asm.R0, classOther), asm.Ja.Label(done))
	g.place(found)
	g.emit(asm.LoadMem(asm.R0, asm.R0, 0, asm.Half))
	g.place(done)
}

// switchOut takes the previous task in R6, and in R7 whether it is preempted. It sets varPreviousClass, and overwrites
// R7 to R9.
func (g *generator) switchOut() {
	done := g.newLabel()
	g.load(asm.R0, varCPU)
	g.record(asm.R9, g.cpus)
	g.emit(asm.LoadMem(asm.R8, asm.R9, cpuClass, asm.DWord))
	g.store(varPreviousClass, asm.R8)
	g.emit(asm.JLT.Imm(asm.R8, classOther, done), asm.Mov.Imm(asm.R0, 0))
	g.unless(asm.R7, asm.JNE, 0, func() { g.readKernel(asm.R0, asm.R6, g.taskState, asm.Word) })
	g.emit(asm.Mov.Reg(asm.R7, asm.R0)) // not 0 if it sleeps
	g.settlePending()
	g.emit(
		asm.JNE.Imm(asm.R7, 0, done),
		asm.StoreMem(asm.R9, cpuPreempted, asm.R6, asm.DWord),
		asm.JLT.Imm(asm.R8, classFirstService, done),
	)
	g.load(asm.R7, varCPU)
	g.beginWait()
	g.place(done)
}

// settlePending adds the pending delay in the CPU's record at R9 to the class in R8. R7 is not 0 if the task sleeps.
func (g *generator) settlePending() {
	g.emit(asm.LoadMem(asm.R2, asm.R9, cpuPending, asm.DWord))
	g.unless(asm.R2, asm.JEq, 0, func() {
		g.emit(asm.Mov.Imm(asm.R0, 0), asm.StoreMem(asm.R9, cpuPending, asm.R0, asm.DWord))
		g.unless(asm.R7, asm.JEq, 0, func() {
			g.load(asm.R0, varNow)
			g.emit(
				asm.LoadMem(asm.R1, asm.R9, cpuSince, asm.DWord),
				asm.Sub.Reg(asm.R0, asm.R1),
				asm.LoadMem(asm.R1, asm.R9, cpuFactor, asm.DWord),
				asm.Mul.Reg(asm.R0, asm.R1),
			)
			g.atMost(asm.R2, asm.R0)
		})
		g.addDelay()
	})
}

// addDelay adds R2 to the delay of the class in R8, if it is above 0. It overwrites R0 and R1.
func (g *generator) addDelay() {
	g.unless(asm.R2, asm.JSLE, 0, func() {
		g.emit(asm.Mov.Reg(asm.R0, asm.R8))
		g.record(asm.R1, g.delays)
		g.emit(asm.StoreXAdd(asm.R1, asm.R2, asm.DWord))
	})
}

// switchIn takes the next task in R6 and its class in R8, and sets the CPU's record and clocks. It overwrites R7.
func (g *generator) switchIn() {
	g.unless(asm.R8, asm.JNE, classOther, func() {
		g.readKernel(asm.R0, asm.R6, g.taskPID, asm.Word)
		g.unless(asm.R0, asm.JNE, 0, func() { g.emit(asm.Mov.Imm(asm.R8, classIdle)) })
	})
	g.load(asm.R0, varCPU)
	g.record(asm.R7, g.cpus)
	g.emit(asm.StoreMem(asm.R7, cpuClass, asm.R8, asm.DWord))
	g.forgetPreempted()

	g.load(asm.R0, varCPU)
	g.ownClocks(asm.R1)
	g.load(asm.R2, varNow)
	g.setClock(clockIdle, classIdle)
	g.setClock(clockBatch, classBatch)
	// The spare clock runs for batch only if no other task waits for this CPU.
	g.emit(asm.LoadMem(asm.R0, asm.R7, cpuPreempted, asm.DWord), asm.Mov.Imm(asm.R4, classBatch))
	g.unless(asm.R0, asm.JEq, 0, func() { g.emit(asm.Mov.Imm(asm.R4, classUnknown)) })
	g.setClockIfClassIsR4(clockSpare)
}

// forgetPreempted clears cpuPreempted in the record at R7 if that task no longer waits for this CPU.
func (g *generator) forgetPreempted() {
	forget, done := g.newLabel(), g.newLabel()
	g.emit(
		asm.LoadMem(asm.R0, asm.R7, cpuPreempted, asm.DWord),
		asm.JEq.Imm(asm.R0, 0, done),
		asm.JEq.Reg(asm.R0, asm.R6, forget),
		asm.JEq.Imm(asm.R8, classIdle, forget),
		asm.JNE.Imm(asm.R8, classBatch, done),
	)
	g.readKernel(asm.R0, asm.R0, g.taskCPU, asm.Word)
	g.load(asm.R1, varCPU)
	g.emit(asm.JEq.Reg(asm.R0, asm.R1, done))
	g.place(forget)
	g.emit(asm.Mov.Imm(asm.R0, 0), asm.StoreMem(asm.R7, cpuPreempted, asm.R0, asm.DWord))
	g.place(done)
}

// ownClocks points a register at the batch clock of the CPU in R0. It overwrites R0 and R3.
func (g *generator) ownClocks(to asm.Register) {
	g.emit(asm.Mov.Reg(asm.R3, asm.R0), asm.RSh.Imm(asm.R0, 3))
	g.record(to, g.clocks)
	g.emit(asm.And.Imm(asm.R3, neighbours-1), asm.LSh.Imm(asm.R3, 3), asm.Add.Reg(to, asm.R3))
}

// setClock runs the clock at R1+offset if the class in R8 is the given one, and stops it if not. R2 is the time.
func (g *generator) setClock(offset int16, runsFor class) {
	g.emit(asm.Mov.Imm(asm.R4, runsFor))
	g.setClockIfClassIsR4(offset)
}

// setClockIfClassIsR4 writes only a change, since neighbouring CPUs share the cache line.
func (g *generator) setClockIfClassIsR4(offset int16) {
	stop, write, done := g.newLabel(), g.newLabel(), g.newLabel()
	g.emit(
		asm.LoadMem(asm.R0, asm.R1, offset, asm.DWord),
		asm.Mov.Reg(asm.R3, asm.R0),
		asm.And.Imm(asm.R3, 1),
		asm.JNE.Reg(asm.R8, asm.R4, stop),
		asm.JNE.Imm(asm.R3, 0, done),
		asm.Sub.Reg(asm.R0, asm.R2),
		asm.Ja.Label(write),
	)
	g.place(stop)
	g.emit(asm.JEq.Imm(asm.R3, 0, done), asm.Add.Reg(asm.R0, asm.R2))
	g.place(write)
	g.emit(asm.Xor.Imm(asm.R0, 1), asm.StoreMem(asm.R1, offset, asm.R0, asm.DWord))
	g.place(done)
}

// readClock puts the clock at R1+offset in R0. R2 is the time. It overwrites R3.
func (g *generator) readClock(offset int16) {
	g.emit(
		asm.LoadMem(asm.R0, asm.R1, offset, asm.DWord),
		asm.Mov.Reg(asm.R3, asm.R0),
		asm.And.Imm(asm.R3, 1),
		asm.Mul.Reg(asm.R3, asm.R2),
		asm.Add.Reg(asm.R0, asm.R3),
		asm.And.Imm(asm.R0, ^1),
	)
}

// readClocks takes a CPU in R7, and in R8 the mask of the allowed CPUs in its block. It puts that CPU's batch clock in
// R0, and the sums of the allowed CPUs' spare and idle clocks in R4 and R5. It has no branches, which the verifier would
// have to follow in every combination.
func (g *generator) readClocks() {
	g.emit(asm.Mov.Reg(asm.R0, asm.R7), asm.RSh.Imm(asm.R0, 3))
	g.record(asm.R1, g.clocks)
	g.load(asm.R2, varNow)
	sum := func(total asm.Register, offset int16) {
		g.emit(asm.Mov.Imm(total, 0))
		for cpu := range int16(neighbours) {
			g.readClock(offset + 8*cpu)
			g.emit(
				asm.Mov.Reg(asm.R3, asm.R8),
				asm.RSh.Imm(asm.R3, int32(cpu)),
				asm.And.Imm(asm.R3, 1),
				asm.Mul.Reg(asm.R0, asm.R3),
				asm.Add.Reg(total, asm.R0),
			)
		}
	}
	sum(asm.R4, clockSpare)
	sum(asm.R5, clockIdle)
	g.emit(asm.Mov.Reg(asm.R0, asm.R7))
	g.ownClocks(asm.R1)
	g.readClock(clockBatch)
}

// findWait points a register at the record of waits for the task in R6. It overwrites R0.
func (g *generator) findWait(to asm.Register) {
	const goldenRatio = 0x61c8864680b583eb // the multiplier of Fibonacci hashing
	g.emit(asm.LoadImm(asm.R0, goldenRatio, asm.DWord), asm.Mul.Reg(asm.R0, asm.R6), asm.RSh.Imm(asm.R0, 48))
	g.record(to, g.waits)
}

// beginWait takes a task in R6 and its CPU in R7. It overwrites R8 and R9.
func (g *generator) beginWait() {
	g.emit(asm.Mov.Reg(asm.R0, asm.R7), asm.RSh.Imm(asm.R0, 3), asm.Add.Reg(asm.R0, asm.R6))
	g.readKernel(asm.R8, asm.R0, g.taskAllowedCPUs, asm.Byte)
	g.findWait(asm.R9)
	g.readClocks()
	g.emit(
		asm.StoreMem(asm.R9, waitTask, asm.R6, asm.DWord),
		asm.StoreMem(asm.R9, waitSince, asm.R2, asm.DWord),
		asm.StoreMem(asm.R9, waitCPU, asm.R7, asm.DWord),
		asm.StoreMem(asm.R9, waitAllowed, asm.R8, asm.DWord),
		asm.StoreMem(asm.R9, waitBatch, asm.R0, asm.DWord),
		asm.StoreMem(asm.R9, waitSpare, asm.R4, asm.DWord),
		asm.StoreMem(asm.R9, waitIdle, asm.R5, asm.DWord),
	)
}

// endWait takes a task in R6, its class in R8 and its record of groups in R9, and adds to its service's delay.
func (g *generator) endWait() {
	done := g.newLabel()
	g.store(varClass, asm.R8)
	g.findWait(asm.R7)
	g.emit(
		asm.LoadMem(asm.R0, asm.R7, waitTask, asm.DWord),
		asm.JNE.Reg(asm.R0, asm.R6, done),
		asm.Mov.Reg(asm.R6, asm.R7), // from here on, R6 is the wait
		asm.Mov.Imm(asm.R0, 0),
		asm.StoreMem(asm.R6, waitTask, asm.R0, asm.DWord),
		asm.LoadMem(asm.R1, asm.R6, waitSince, asm.DWord),
	)
	g.load(asm.R0, varNow)
	g.emit(asm.Sub.Reg(asm.R0, asm.R1), asm.JSLE.Imm(asm.R0, int32(wakeupLatency), done))
	g.store(varWaited, asm.R0)
	g.jumpIfThrottled(done)

	g.emit(asm.LoadMem(asm.R7, asm.R6, waitCPU, asm.DWord), asm.LoadMem(asm.R8, asm.R6, waitAllowed, asm.DWord))
	g.readClocks()
	sinceStart := func(clock asm.Register, offset int16) {
		g.emit(asm.LoadMem(asm.R1, asm.R6, offset, asm.DWord), asm.Sub.Reg(clock, asm.R1))
	}
	sinceStart(asm.R0, waitBatch)
	sinceStart(asm.R4, waitSpare)
	sinceStart(asm.R5, waitIdle)
	g.load(asm.R1, varWaited)
	g.emit(asm.Mov.Reg(asm.R2, asm.R1), asm.Sub.Reg(asm.R2, asm.R5))
	g.atMost(asm.R2, asm.R4)
	// Two waits that collide can leave a mixed record.
	g.atMost(asm.R2, asm.R1)
	g.atMost(asm.R0, asm.R1)

	// R7 is the delay behind batch itself, and R9 the rest.
	g.emit(asm.Mov.Reg(asm.R7, asm.R0), asm.Sub.Imm(asm.R7, int32(wakeupLatency)), asm.Mov.Imm(asm.R0, 0))
	g.atLeast(asm.R7, asm.R0)
	g.emit(asm.Mov.Reg(asm.R9, asm.R2), asm.Sub.Imm(asm.R9, int32(wakeupLatency)), asm.Sub.Reg(asm.R9, asm.R7))
	g.load(asm.R8, varClass)
	g.emit(asm.Mov.Reg(asm.R2, asm.R7))
	g.addDelay()
	g.unless(asm.R9, asm.JSLE, 0, g.setPending)
	g.place(done)
}

// setPending takes a delay in R9, and the class of the task that gets the CPU in R8.
func (g *generator) setPending() {
	g.load(asm.R0, varCPU)
	g.record(asm.R1, g.cpus)
	g.load(asm.R0, varPreviousClass)
	g.emit(asm.Sub.Reg(asm.R0, asm.R8), asm.Mov.Imm(asm.R2, otherFactor))
	g.unless(asm.R0, asm.JNE, 0, func() { g.emit(asm.Mov.Imm(asm.R2, ownFactor)) })
	g.load(asm.R0, varNow)
	g.emit(
		asm.StoreMem(asm.R1, cpuPending, asm.R9, asm.DWord),
		asm.StoreMem(asm.R1, cpuFactor, asm.R2, asm.DWord),
		asm.StoreMem(asm.R1, cpuSince, asm.R0, asm.DWord),
	)
}

// jumpIfThrottled jumps if a CPU limit of the task's own may have caused the wait at R6. The kernel adds to a cgroup's
// throttled time as it lets the tasks run again, so that has changed by the end of such a wait. R9 is the record of
// groups. It overwrites R7 and R8.
func (g *generator) jumpIfThrottled(target string) {
	summed, unchanged := g.newLabel(), g.newLabel()
	g.load(asm.R7, varTaskGroup)
	g.emit(asm.Mov.Imm(asm.R8, 0))
	for range throttleDepth {
		g.readKernel(asm.R0, asm.R7, g.groupBandwidth+g.throttledTime, asm.DWord)
		g.emit(asm.Add.Reg(asm.R8, asm.R0))
		g.readKernel(asm.R7, asm.R7, g.groupParent, asm.DWord)
		g.emit(asm.JEq.Imm(asm.R7, 0, summed))
	}
	g.place(summed)
	g.emit(asm.LoadMem(asm.R0, asm.R9, groupThrottled, asm.DWord), asm.JEq.Reg(asm.R0, asm.R8, unchanged))
	g.load(asm.R0, varNow)
	g.emit(asm.StoreMem(asm.R9, groupThrottled, asm.R8, asm.DWord), asm.StoreMem(asm.R9, groupThrottledAt, asm.R0, asm.DWord))
	g.place(unchanged)
	g.emit(
		asm.LoadMem(asm.R0, asm.R6, waitSince, asm.DWord),
		asm.LoadMem(asm.R1, asm.R9, groupThrottledAt, asm.DWord),
		asm.JLT.Reg(asm.R0, asm.R1, target),
	)
}
