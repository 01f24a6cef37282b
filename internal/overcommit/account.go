package overcommit

import (
	"cmp"
	"slices"

	"headroom.dev/headroom/apis/extension"
)

// Account is a decision, and what its larger terms are made of. Those are zero unless the node lends.
type Account struct {
	extension.Lending
	// The system term comes from what the node reserves, what runs outside pods, and host applications.
	Reserved, SystemUsed, Applications extension.Amount
	// The pods term is Pods, the largest CPU first, and what the forecast expects beyond them.
	Pods     []PodAccount
	Forecast extension.Amount
}

// PodAccount is one pod that outranks batch work.
type PodAccount struct {
	Namespace, Name  string
	Request, Counted extension.Amount
}

// Explain is Decide for people.
func Explain(in Input) Account {
	d := Decide(in)
	a := Account{Lending: *d.lending(in.Now)}
	if d.State != extension.LendingActive {
		return a
	}
	n, _ := readNode(in) // it has just succeeded
	a.Reserved, a.SystemUsed, a.Applications = n.reserved, n.system, n.apps.all
	a.Forecast = amount{MilliCPU: d.CPU.Pods, Memory: d.Memory.Pods}
	for _, l := range n.loads {
		counted := amount{MilliCPU: l.countedBy(n.CPUCalculatePolicy).MilliCPU, Memory: l.countedBy(n.MemoryCalculatePolicy).Memory}
		a.Pods = append(a.Pods, PodAccount{l.pod.Namespace, l.pod.Name, l.request, counted})
		a.Forecast = less(a.Forecast, counted)
	}
	slices.SortFunc(a.Pods, func(x, y PodAccount) int {
		return cmp.Or(cmp.Compare(y.Counted.MilliCPU, x.Counted.MilliCPU),
			cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
	return a
}
