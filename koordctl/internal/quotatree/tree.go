package quotatree

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"headroom.dev/headroom/internal/terminal"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/koordctl/internal/cli"
)

// branch is a quota and those below it.
type branch struct {
	Name      string              `json:"name"`
	Namespace string              `json:"namespace"`
	Min       corev1.ResourceList `json:"min,omitempty"`
	Max       corev1.ResourceList `json:"max,omitempty"`
	Used      corev1.ResourceList `json:"used,omitempty"`
	Request   corev1.ResourceList `json:"request,omitempty"`
	Runtime   corev1.ResourceList `json:"runtime,omitempty"`
	Lent      corev1.ResourceList `json:"lent,omitempty"`
	Borrowed  corev1.ResourceList `json:"borrowed,omitempty"`
	Fault     string              `json:"fault,omitempty"`
	Children  []*branch           `json:"children,omitempty"`

	parent string
}

// buildTrees returns the root's branch, and then those of the quotas that do not descend from it.
func buildTrees(quotas []sigs.ElasticQuota) []*branch {
	var all []*branch
	names, below := map[string]bool{}, map[string][]*branch{}
	slices.SortFunc(quotas, func(a, b sigs.ElasticQuota) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	for _, q := range quotas {
		config, _ := extension.ReadQuotaSettings(q.Labels, q.Annotations)
		b := &branch{
			Name: q.Name, Namespace: q.Namespace, Min: q.Spec.Min, Max: q.Spec.Max, Used: q.Status.Used, Request: q.Status.Request,
			Runtime: q.Status.Runtime, Lent: q.Status.Lent, Borrowed: q.Status.Borrowed, parent: config.Parent,
		}
		b.Fault = "koord-scheduler has not reported on it"
		if valid := meta.FindStatusCondition(q.Status.Conditions, sigs.QuotaValid); valid != nil {
			b.Fault = valid.Message
		}
		all = append(all, b)
		names[b.Name] = true
		below[b.parent] = append(below[b.parent], b)
	}

	roots, placed := []*branch{}, map[*branch]bool{}
	var attach func(*branch)
	attach = func(b *branch) {
		placed[b] = true
		for _, child := range below[b.Name] {
			if !placed[child] {
				b.Children = append(b.Children, child)
				attach(child)
			}
		}
	}
	for _, isRoot := range []func(*branch) bool{
		func(b *branch) bool { return b.Name == extension.RootQuota },
		func(b *branch) bool { return !names[b.parent] },
		// What is left is in a cycle.
		func(*branch) bool { return true },
	} {
		for _, b := range all {
			if !placed[b] && isRoot(b) {
				roots = append(roots, b)
				attach(b)
			}
		}
	}
	return roots
}

func find(branches []*branch, name string) (found []*branch) {
	for _, b := range branches {
		if b.Name == name {
			found = append(found, b)
		} else {
			found = append(found, find(b.Children, name)...)
		}
	}
	return found
}

// draw shows all of each quota's resources if only is empty.
func draw(out io.Writer, roots []*branch, only []corev1.ResourceName) error {
	if len(roots) == 0 {
		_, err := fmt.Fprintln(out, "There are no quotas, and koord-scheduler has not made the built-in ones yet.")
		return err
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "QUOTA\tRESOURCE\tMIN\tMAX\tUSED\tREQUEST\tRUNTIME\tLENT\tBORROWED")
	var faults []string
	var walk func(b *branch, head, indent string)
	walk = func(b *branch, head, indent string) {
		label, rest := head+b.Name, indent
		if len(b.Children) > 0 {
			rest += "│"
		}
		for _, row := range b.rows(only) {
			fmt.Fprintf(w, "%s\t%s\n", label, strings.Join(row, "\t"))
			label = rest
		}
		if b.Fault != "" {
			faults = append(faults, fmt.Sprintf("%s/%s: %s\n", b.Namespace, b.Name, terminal.Plain(b.Fault)))
		}
		for i, child := range b.Children {
			if i < len(b.Children)-1 {
				walk(child, indent+"├─ ", indent+"│  ")
			} else {
				walk(child, indent+"└─ ", indent+"   ")
			}
		}
	}
	for _, top := range roots {
		walk(top, "", "")
	}
	if len(faults) > 0 {
		fmt.Fprint(w, "\n", strings.Join(faults, ""))
	}
	return w.Flush()
}

// rows has a line for each resource that the quota limits or, if it limits none, for cpu and memory.
func (b *branch) rows(only []corev1.ResourceName) (rows [][]string) {
	if len(only) == 0 {
		only = slices.Sorted(maps.Keys(extension.QuotaLimits(b.Max)))
	}
	if len(only) == 0 {
		only = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
	}
	for _, r := range only {
		row := []string{terminal.Plain(string(r))}
		for _, list := range []corev1.ResourceList{b.Min, b.Max, b.Used, b.Request, b.Runtime, b.Lent, b.Borrowed} {
			row = append(row, amount(list, r))
		}
		rows = append(rows, row)
	}
	return rows
}

// amount rounds bytes, since a share of memory is seldom a whole number of anything.
func amount(list corev1.ResourceList, r corev1.ResourceName) string {
	units, set := extension.QuotaLimits(list)[r]
	quantity := extension.QuotaQuantity(r, units)
	switch {
	case !set || quantity.CmpInt64(extension.QuotaNoLimit) >= 0:
		return "-"
	case r == corev1.ResourceCPU:
		return strconv.FormatFloat(float64(units)/1000, 'f', -1, 64)
	case quantity.Format == resource.BinarySI:
		return cli.Size(units)
	default:
		return strconv.FormatInt(units, 10)
	}
}
