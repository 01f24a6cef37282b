// Package doctor checks a node from the kubelet to the kernel, and says how to put right what is wrong. It changes nothing.
package doctor

import (
	"fmt"
	"io"
	"strings"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK Status = "ok"
	// Warn is for what works now and is at risk, or works less well than it could.
	Warn Status = "warn"
	Fail Status = "fail"
	// Missing is for a kernel feature that Headroom does without.
	Missing Status = "missing"
	// Skipped is for a check that does not apply or could not be made.
	Skipped Status = "skipped"
)

// Check is one finding.
type Check struct {
	// Name is stable, for scripts.
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Cost is what the node loses while this is not OK.
	Cost string `json:"cost,omitempty"`
	// Fix is set for Warn, Fail and Missing.
	Fix string `json:"fix,omitempty"`
}

func ok(name, detail string) Check      { return Check{Name: name, Status: OK, Detail: detail} }
func skipped(name, detail string) Check { return Check{Name: name, Status: Skipped, Detail: detail} }
func warn(name, detail, fix string) Check {
	return Check{Name: name, Status: Warn, Detail: detail, Fix: fix}
}
func fail(name, detail, fix string) Check {
	return Check{Name: name, Status: Fail, Detail: detail, Fix: fix}
}

// Report is what -o json prints.
type Report struct {
	Version int `json:"version"`
	// Status is Fail if any check failed, or else Warn if any warned, or else OK.
	Status Status  `json:"status"`
	Checks []Check `json:"checks"`
}

func newReport(checks []Check) Report {
	report := Report{Version: 1, Status: OK, Checks: checks}
	for _, status := range []Status{Warn, Fail} {
		if len(report.names(status)) > 0 {
			report.Status = status
		}
	}
	return report
}

func (r Report) names(status Status) []string {
	var names []string
	for _, check := range r.Checks {
		if check.Status == status {
			names = append(names, check.Name)
		}
	}
	return names
}

func (r Report) writeText(w io.Writer) error {
	width := 0
	for _, check := range r.Checks {
		width = max(width, len(check.Name))
	}
	var text strings.Builder
	for _, check := range r.Checks {
		lines := check.Detail
		if check.Cost != "" {
			lines += "\ncost: " + check.Cost
		}
		if check.Fix != "" {
			lines += "\nfix: " + check.Fix
		}
		status := string(check.Status)
		if check.Status == Warn || check.Status == Fail {
			status = strings.ToUpper(status)
		}
		head := fmt.Sprintf("%-7s  %-*s  ", status, width, check.Name)
		text.WriteString(head + strings.ReplaceAll(lines, "\n", "\n"+strings.Repeat(" ", len(head))) + "\n")
	}
	fmt.Fprintf(&text, "\nFailures: %d. Warnings: %d. Kernel features missing: %d.\n", len(r.names(Fail)),
		len(r.names(Warn)), len(r.names(Missing)))
	_, err := io.WriteString(w, text.String())
	return err
}
