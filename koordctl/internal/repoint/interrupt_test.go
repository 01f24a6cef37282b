package repoint

import (
	"errors"
	"fmt"
	"testing"

	"headroom.dev/headroom/koordctl/internal/hosttest"
)

type killed struct{}

// cutShort runs a command that is killed, or whose step fails, after some steps. It reports whether there were that many.
func cutShort(t *testing.T, n *hosttest.Node, do action, steps int, kill bool) (reached bool) {
	n.BeforeStep = func(string) error {
		if reached || len(n.Steps) < steps {
			return nil
		}
		reached = true
		if kill {
			panic(killed{})
		}
		return errors.New("input/output error")
	}
	defer func() {
		n.BeforeStep = nil
		if cause := recover(); cause != nil && cause != (killed{}) {
			panic(cause)
		}
	}()
	invoke(t.Context(), n, do)
	return reached
}

// Either command is cut short before each of its steps in turn. The node must work then and after a reboot,
// and either command must bring it to its proper end.
func TestAnInterruptionAtAnyStep(t *testing.T) {
	t.Parallel()
	commands := map[string]action{"enable": Enable, "disable": Disable}
	for layout, ways := range map[string][]string{
		"kubeadm-instance": {"kill", "kill on a kernel that lists no sockets", "error"},
		"unit-variable":    {"kill"},
		"drop-in-new":      {"power cut"},
	} {
		for _, how := range ways {
			for first := range commands {
				for second := range commands {
					t.Run(fmt.Sprintf("%s/%s in %s then %s", layout, how, first, second), func(t *testing.T) {
						for steps := 0; !t.Failed(); steps++ {
							n := hosttest.New(t, layout)
							n.NoSocketDiag = how == "kill on a kernel that lists no sockets"
							original := n.Tree()
							if first == "disable" {
								expect(t, n, Enable, 0, "Enabled")
								n.Steps = nil
							}
							if !cutShort(t, n, commands[first], steps, how != "error") {
								if steps < 10 {
									t.Fatalf("only %d steps", steps)
								}
								return
							}
							if how == "power cut" {
								n.Reboot()
							}
							if _, err := n.Runtime(t.Context(), n.Configured()); err != nil || !n.Working() {
								t.Errorf("the kubelet uses %s and would restart with %s", n.Live, n.Configured())
							}
							done := len(n.Steps)
							expect(t, n, commands[second], 0, "")
							if second == "enable" {
								_, edited := hosttest.Layout(layout)
								checkEnabled(t, n, merged(original, edited))
								expect(t, n, Disable, 0, "Disabled")
							}
							checkDisabled(t, n, original)
							if t.Failed() {
								t.Logf("cut short after %q\nthen %q", n.Steps[:done], n.Steps[done:])
							}
							n.API.Close()
						}
					})
				}
			}
		}
	}
}
