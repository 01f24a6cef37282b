package runqueue

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"
	"github.com/google/go-cmp/cmp"
)

const kernelBTF = "/sys/kernel/btf/vmlinux"

// fixtureBTF returns BTF in which the wanted members are 8 bytes apart, after a bit field and inside as many anonymous
// structs as nesting says. It leaves out the member named without.
func fixtureBTF(t testing.TB, nesting int, without string) (data []byte, want *layout) {
	word := &btf.Int{Name: "long", Size: 8}
	types := []btf.Type{
		&btf.Enum{Name: "pid", Size: 4, Values: []btf.EnumValue{{Name: "a"}, {Name: "b", Value: 1}}},
		&btf.Func{Name: "cgroup", Type: &btf.FuncProto{Return: word, Params: []btf.FuncParam{{Name: "id", Type: word}}}},
		&btf.Struct{Name: "other", Size: 16, Members: []btf.Member{{Name: "pid", Type: &btf.Array{Index: word, Type: word, Nelems: 2}}}},
	}
	want = &layout{}
	structs := map[string]*btf.Struct{}
	for _, member := range want.members() {
		if structs[member.structName] == nil {
			inner := &btf.Struct{Size: 128, Members: []btf.Member{{Name: "flag", Type: word, BitfieldSize: 1}}}
			outer := inner
			for range nesting {
				outer = &btf.Struct{Size: outer.Size + 16, Members: []btf.Member{{Type: outer, Offset: 16 * 8}}}
			}
			outer.Name = member.structName
			structs[member.structName] = inner
			types = append(types, outer)
		}
		if s := structs[member.structName]; member.name != without {
			*member.offset = int32(16*nesting + 8*len(s.Members))
			s.Members = append(s.Members, btf.Member{Name: member.name, Type: word, Offset: btf.Bits(64 * len(s.Members))})
		}
	}
	builder, err := btf.NewBuilder(types)
	if err == nil {
		data, err = builder.Marshal(nil, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data, want
}

func TestReadLayout(t *testing.T) {
	for _, test := range []struct {
		name           string
		nesting, cutTo int
		without        string
		wantErr        string
	}{
		{name: "plain structs"},
		{name: "members in anonymous structs, as with a randomized layout", nesting: 2},
		{name: "a kernel before 5.14", without: "__state", wantErr: "struct task_struct has no member __state"},
		{name: "a truncated file", cutTo: 100, wantErr: "reading types"},
		{name: "no header", cutTo: 3, wantErr: "no BTF header"},
	} {
		t.Run(test.name, func(t *testing.T) {
			data, want := fixtureBTF(t, test.nesting, test.without)
			if test.cutTo > 0 {
				data = data[:test.cutTo]
			}
			got, err := readLayout(bytes.NewReader(data))
			if test.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), test.wantErr) {
					t.Fatalf("got %v, want %q", err, test.wantErr)
				}
				return
			}
			if diff := cmp.Diff(want, got, cmp.AllowUnexported(layout{})); err != nil || diff != "" {
				t.Errorf("%v (-want +got):\n%s", err, diff)
			}
		})
	}
}

func openKernelBTF(t testing.TB) *os.File {
	file, err := os.Open(kernelBTF)
	if err != nil {
		t.Skipf("this kernel has no BTF: %v", err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func offsetIn(members []btf.Member, name string) (btf.Bits, bool) {
	for _, member := range members {
		if member.Name == name {
			return member.Offset, true
		}
		if inner, ok := member.Type.(*btf.Struct); ok && member.Name == "" {
			if offset, found := offsetIn(inner.Members, name); found {
				return member.Offset + offset, true
			}
		}
	}
	return 0, false
}

func TestThisKernelsLayoutIsAsTheLibraryReadsIt(t *testing.T) {
	file := openKernelBTF(t)
	got, err := readLayout(file)
	if err != nil {
		t.Fatal(err)
	}
	spec, err := btf.LoadSpecFromReader(file)
	if err != nil {
		t.Skipf("the library cannot read this kernel's BTF: %v", err)
	}
	for _, member := range got.members() {
		candidates, _ := spec.AnyTypesByName(member.structName)
		agrees := false
		for _, candidate := range candidates {
			if s, ok := candidate.(*btf.Struct); ok {
				offset, found := offsetIn(s.Members, member.name)
				agrees = agrees || (found && int32(offset.Bytes()) == *member.offset)
			}
		}
		if !agrees {
			t.Errorf("%s.%s is not at %d", member.structName, member.name, *member.offset)
		}
	}
}

func FuzzReadLayout(f *testing.F) {
	for nesting := range 2 {
		data, _ := fixtureBTF(f, nesting, "")
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := readLayout(bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, member := range l.members() {
			if *member.offset < 0 || *member.offset > maxOffset {
				t.Errorf("%s is at %d", member.name, *member.offset)
			}
		}
	})
}

func BenchmarkReadLayout(b *testing.B) {
	file := openKernelBTF(b)
	for name, read := range map[string]func() error{
		"stream":  func() error { _, err := readLayout(file); return err },
		"library": func() error { _, err := btf.LoadSpecFromReader(file); return err },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
