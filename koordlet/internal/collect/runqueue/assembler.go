package runqueue

import (
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// variable is 8 bytes of a program's stack, as an offset from the frame pointer.
type variable int16

const (
	varRead variable = -8 * (iota + 1) // what readKernel read last
	varNow
	varCPU
	varNext
	varTaskGroup
	varClass
	varPreviousClass
	varWaited
)

// assembler builds one program. A call to the kernel overwrites R0 to R5, and keeps R6 to R9.
type assembler struct {
	instructions asm.Instructions
	labels       int
}

func (a *assembler) emit(instructions ...asm.Instruction) {
	a.instructions = append(a.instructions, instructions...)
}

func (a *assembler) newLabel() string {
	a.labels++
	return fmt.Sprint("label", a.labels)
}

// place puts a label here, on a jump to the next instruction, which the kernel removes.
func (a *assembler) place(label string) {
	a.emit(asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource)}.WithSymbol(label))
}

// unless emits a body that is skipped if `register op value` holds.
func (a *assembler) unless(register asm.Register, op asm.JumpOp, value int32, body func()) {
	end := a.newLabel()
	a.emit(op.Imm(register, value, end))
	body()
	a.place(end)
}

func (a *assembler) load(to asm.Register, from variable) {
	a.emit(asm.LoadMem(to, asm.RFP, int16(from), asm.DWord))
}

func (a *assembler) store(to variable, from asm.Register) {
	a.emit(asm.StoreMem(asm.RFP, int16(to), from, asm.DWord))
}

// readKernel reads kernel memory at address+offset. A bad address gives 0. It overwrites R0 to R5.
func (a *assembler) readKernel(to, address asm.Register, offset int32, size asm.Size) {
	a.emit(
		asm.Mov.Reg(asm.R3, address),
		asm.Add.Imm(asm.R3, offset),
		asm.Mov.Reg(asm.R1, asm.RFP),
		asm.Add.Imm(asm.R1, int32(varRead)),
		asm.Mov.Imm(asm.R2, int32(size.Sizeof())),
		asm.FnProbeReadKernel.Call(),
		asm.LoadMem(to, asm.RFP, int16(varRead), size),
	)
}

// table is an array of records in the one value of an eBPF map, which a program reaches without a look-up. count is a
// power of two.
type table struct {
	*ebpf.Map
	count, recordBytes int32
}

// record points a register at the record whose index is in R0, modulo the table's size. It overwrites R0.
func (a *assembler) record(to asm.Register, t table) {
	a.emit(
		asm.And.Imm(asm.R0, t.count-1),
		asm.Mul.Imm(asm.R0, t.recordBytes),
		asm.LoadMapValue(to, t.FD(), 0),
		asm.Add.Reg(to, asm.R0),
	)
}

// atMost lowers a register to another's value, and atLeast raises it. Both are signed.
func (a *assembler) atMost(register, bound asm.Register) { a.replaceUnless(register, asm.JSLE, bound) }

func (a *assembler) atLeast(register, bound asm.Register) { a.replaceUnless(register, asm.JSGE, bound) }

func (a *assembler) replaceUnless(register asm.Register, op asm.JumpOp, other asm.Register) {
	end := a.newLabel()
	a.emit(op.Reg(register, other, end), asm.Mov.Reg(register, other))
	a.place(end)
}

// finish ends the program.
func (a *assembler) finish() asm.Instructions {
	a.emit(asm.Mov.Imm(asm.R0, 0), asm.Return())
	return a.instructions
}
