package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/kubelet"
	"headroom.dev/headroom/koordctl/internal/localnode"
	"headroom.dev/headroom/koordctl/internal/repoint"
)

// exitWarnings is the exit status under --strict for warnings without failures.
const exitWarnings = 3

// NewCommand returns "koordctl doctor".
func NewCommand(h host.Host) *cobra.Command {
	var flags localnode.Flags
	var output cli.Output
	var strict bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this node, and say how to fix what is wrong",
		Long: `Checks that the kubelet goes through the proxy and will after a restart, that hooks
are registered and answer, that the CRDs and the node's rights are in place, and that
the node reports. Then it lists the kernel's features, with the cost of each that is
missing. It changes nothing. Run it as root.

Exit status: 0 nothing failed, 1 a check failed, 2 bad usage, 3 warnings (only with
--strict). A missing kernel feature is neither a failure nor a warning.`,
		Example: "  koordctl doctor\n  koordctl doctor -o json | jq '.checks[] | select(.status == \"fail\")'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.Cluster.RequestTimeout <= 0 {
				return cli.WithStatus(cli.ExitUsage, errors.New("--request-timeout must be above 0"))
			}
			report := RunChecks(cmd.Context(), h, flags)
			if err := output.Print(cmd.OutOrStdout(), report, report.writeText); err != nil {
				return err
			}
			return report.exitError(strict)
		},
	}
	flags.AddFlags(cmd)
	output.AddFlag(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with status 3 if there are warnings")
	return cmd
}

func (r Report) exitError(strict bool) error {
	switch {
	case r.Status == Fail:
		return errors.New("failed: " + strings.Join(r.names(Fail), ", "))
	case r.Status == Warn && strict:
		return cli.WithStatus(exitWarnings, errors.New("warnings: "+strings.Join(r.names(Warn), ", ")))
	}
	return nil
}

// checker holds what several checks need.
type checker struct {
	host    host.Host
	files   host.Files
	flags   localnode.Flags
	journal repoint.Journal
	kubelet kubelet.Kubelet
	// proxy and koordlet have PID 0 when they are not running.
	proxy, koordlet host.Process
	now             time.Time
}

// RunChecks runs every check.
func RunChecks(ctx context.Context, h host.Host, flags localnode.Flags) Report {
	e := &checker{host: h, files: h.Files(), flags: flags, now: time.Now()}
	kernel := kernelChecks(e.files, probeCoreScheduling)
	if _, err := os.ReadDir(e.files.Path("/var/lib/kubelet/pods")); errors.Is(err, os.ErrPermission) {
		user := fail("user", "only root can see the kubelet's files and sockets", "sudo koordctl doctor")
		return newReport(append([]Check{user}, kernel...))
	}
	var checks []Check
	var err error
	if e.journal, err = repoint.ReadJournal(e.files); err != nil {
		checks = append(checks, fail("journal", "the record of koordctl enable cannot be used", err.Error()))
	} else if e.journal.Phase == repoint.Enabling || e.journal.Phase == repoint.Disabling {
		checks = append(checks, fail("journal", fmt.Sprintf("a run of koordctl is under way or was cut short while %s", e.journal.Phase),
			"koordctl enable, or koordctl disable: either finishes the job"))
	}
	e.kubelet, err = withTimeout(ctx, e, func(ctx context.Context) (kubelet.Kubelet, error) {
		return kubelet.Find(ctx, h, e.journal.Unit(flags.KubeletUnit))
	})
	if err != nil {
		checks = append(checks, fail("systemd", err.Error(), "see why systemd does not answer: systemctl is-system-running"))
	}
	// The kernel cuts a process's name at 15 bytes.
	e.proxy, e.koordlet = e.process("koord-runtime-proxy"[:15]), e.process("koordlet")
	return newReport(slices.Concat(checks, e.nodeChecks(ctx), e.clusterChecks(ctx), kernel))
}

func (e *checker) process(name string) host.Process {
	if found := e.files.Processes(name); len(found) > 0 {
		return found[0]
	}
	return host.Process{}
}

// withTimeout keeps one hung peer from hanging all of the checks.
func withTimeout[T any](ctx context.Context, e *checker, ask func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, e.flags.Cluster.RequestTimeout)
	defer cancel()
	return ask(ctx)
}

func (e *checker) probe(ctx context.Context, probe func(context.Context, string) error, address string) error {
	ctx, cancel := context.WithTimeout(ctx, e.flags.Cluster.RequestTimeout)
	defer cancel()
	return probe(ctx, address)
}
