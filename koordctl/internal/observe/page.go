package observe

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"headroom.dev/headroom/internal/cluster"

	"headroom.dev/headroom/internal/terminal"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordctl/internal/cli"
)

// absent stands for what is unknown or not measured, which is not the same as zero.
const absent = "-"

// page is text for people. Rows that follow one another share their columns.
type page struct {
	out *tabwriter.Writer
	now time.Time
}

func writePage(w io.Writer, r report) error {
	p := &page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), time.Now()}
	r.write(p)
	return p.out.Flush()
}

func (p *page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = terminal.Plain(cell)
	}
	fmt.Fprintln(p.out, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

func (p *page) heading(text string) {
	p.row()
	p.row(text)
}

func (p *page) list(heading string, items []string) {
	if len(items) > 0 {
		p.heading(heading)
	}
	for _, item := range items {
		p.row("  " + item)
	}
}

func (p *page) age(t time.Time) string {
	if t.IsZero() {
		return absent
	}
	return duration.HumanDuration(max(p.now.Sub(t), 0))
}

func orAbsent(text string) string { return cmp.Or(text, absent) }

// Amount is CPU and memory. A nil one was not measured.
type Amount struct {
	MilliCPU    int64 `json:"milliCPU"`
	MemoryBytes int64 `json:"memoryBytes"`
}

func amountOf(a extension.Amount) Amount { return Amount{a.MilliCPU, a.Memory} }

func measured(list corev1.ResourceList) *Amount {
	if usage := cluster.UsageOf(list); usage.Complete {
		return new(amountOf(usage.Amount))
	}
	return nil
}

func (a *Amount) String() string {
	if a == nil {
		return absent
	}
	return cores(a.MilliCPU) + "/" + cli.Size(a.MemoryBytes)
}

func cores(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', 2, 64) }

func percent(value *float64) string {
	if value == nil {
		return absent
	}
	return strconv.FormatFloat(*value, 'f', 1, 64)
}
