package servicesfirst

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

var seed = flag.Uint64("seed", 1, "chooses the services' steps in the differential test")

type action string

const (
	create  action = "create"
	rollOut action = "roll out"
	resize  action = "resize"
	restart action = "restart the kubelet"
)

// step is one thing that the services' owners do. percent is of the node's allocatable CPU.
type step struct {
	action  action
	name    string
	percent int64
}

// deployment is the service that is rolled out. The others are bare pods.
const deployment = "web"

// script fills the node to 95%, and then goes on at random, with each kind of step at least twice.
func script(random *rand.Rand) []step {
	steps := []step{{create, deployment, 25}}
	sizes := map[string]int64{}
	left := int64(70)
	for i := range 3 {
		size := left
		if i < 2 {
			size = 15 + random.Int64N(11)
		}
		name := fmt.Sprint("pod", i)
		steps, sizes[name], left = append(steps, step{create, name, size}), size, left-size
	}
	actions := []action{create, create, create, rollOut, rollOut, resize, resize, resize, restart, restart}
	random.Shuffle(len(actions), func(i, j int) { actions[i], actions[j] = actions[j], actions[i] })
	for i, a := range actions {
		s := step{action: a}
		switch a {
		case create:
			s.name, s.percent = fmt.Sprint("late", i), 1+random.Int64N(6)
		case resize:
			s.name = fmt.Sprint("pod", random.IntN(3))
			s.percent = sizes[s.name] + []int64{-3, 2, 4, 9}[random.IntN(4)]
		}
		steps = append(steps, s)
	}
	return steps
}

func TestServicesFareTheSameWithBatchAsWithout(t *testing.T) {
	steps := script(rand.New(rand.NewPCG(*seed, 0)))
	var alone []string
	if !t.Run("without batch", func(t *testing.T) {
		r := newRun(t)
		for _, s := range steps {
			alone = append(alone, r.take(s, ""))
			t.Logf("%v: %s", s, alone[len(alone)-1])
		}
	}) {
		return
	}
	t.Run("with batch", func(t *testing.T) {
		r := newRun(t)
		// Together they ask for more CPU than the node has, and for every slot.
		size := fmt.Sprint(r.milliCPU / 5)
		r.Deploy(lab.NewPod("batch").Batch(size, size, "32Mi").Label("lent", "true"), slots-2)
		r.Deploy(lab.NewPod("mid").Mid(size, size, "32Mi").Label("lent", "true"), 2)
		r.Kubectl("wait", "--for=condition=Available", "deployment/batch", "deployment/mid", "--timeout=3m")
		for i, s := range steps {
			r.take(s, alone[i])
			r.replaceLentPod()
		}
	})
}

// run is one pass through the script.
type run struct {
	*labtest.Case
	t        *testing.T
	milliCPU int64
	// containers is the first container of each service's pod.
	containers map[string]string
}

func newRun(t *testing.T) *run {
	c := use(t)
	return &run{Case: c, t: t, milliCPU: allocatable(t, c).Cpu().MilliValue(), containers: map[string]string{}}
}

// take carries out a step, and returns the services' state once it has settled. A service may be unschedulable for a moment
// while batch is preempted for it, so where the state is known in advance, that is what it waits for.
func (r *run) take(s step, want string) (state string) {
	r.t.Helper()
	cpu := fmt.Sprint(r.milliCPU*s.percent/100, "m")
	switch s.action {
	case create:
		if pod := lab.NewPod(s.name).CPU(cpu, "").Memory("16Mi", ""); s.name == deployment {
			r.Deploy(pod, 1)
		} else {
			r.Create(pod)
		}
	case rollOut:
		r.Kubectl("set", "env", "deployment/"+deployment, fmt.Sprint("RELEASE=", len(r.containers)))
	case resize:
		r.resize(s.name, cpu)
	case restart:
		r.Must(r.Restart(r.t.Context(), lab.Kubelet))
		r.AwaitReadmission()
	}
	r.Kubectl("rollout", "status", "deployment/"+deployment, "--timeout=3m")
	state = r.settle(fmt.Sprint(s), want)

	// What did not fit is withdrawn, or it would take its room at some moment of a later step.
	for _, pod := range r.Pods("!lent") {
		if pod.Spec.NodeName == "" {
			r.Must(r.DeletePod(r.t.Context(), &pod))
		} else if condition(&pod, corev1.PodResizePending) != "" {
			r.resize(pod.Name, pod.Status.ContainerStatuses[0].Resources.Requests.Cpu().String())
			r.Await(&pod, func(p *corev1.Pod) bool { return condition(p, corev1.PodResizePending) == "" })
		}
	}
	return state
}

func (r *run) resize(name, cpu string) {
	r.t.Helper()
	r.Kubectl("patch", "pod", name, "--subresource=resize", "--patch", `{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "`+cpu+`"}}}]}}`)
}

func (r *run) settle(what, want string) (state string) {
	r.t.Helper()
	r.Eventually("the services after "+what, func() error {
		var states []string
		for _, pod := range r.Pods("!lent") {
			described, err := r.describe(&pod)
			if err != nil {
				return fmt.Errorf("%s: %w", pod.Name, err)
			}
			states = append(states, strings.Split(pod.Name, "-")[0]+" "+described)
		}
		slices.Sort(states)
		state = strings.Join(states, ", ")
		if want != "" && state != want {
			return fmt.Errorf("with batch: %s\nwithout:    %s", state, want)
		}
		return nil
	})
	return state
}

// describe fails for a pod that is on its way from one state to another.
func (r *run) describe(pod *corev1.Pod) (string, error) {
	switch {
	case pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil:
		return "failed with " + pod.Status.Reason, nil
	case pod.Spec.NodeName == "" && condition(pod, corev1.PodScheduled) == corev1.PodReasonUnschedulable:
		return "unschedulable", nil
	case !lab.Ready(pod) || pod.DeletionTimestamp != nil:
		return "", errors.New("it is starting or stopping")
	}
	status := pod.Status.ContainerStatuses[0]
	if first, seen := r.containers[pod.Name]; seen && first != status.ContainerID {
		return "restarted", nil
	}
	r.containers[pod.Name] = status.ContainerID
	has, wants := status.Resources.Requests.Cpu(), pod.Spec.Containers[0].Resources.Requests.Cpu()
	switch pending := condition(pod, corev1.PodResizePending); {
	case pending != "":
		return fmt.Sprintf("%s with %s %s", has, wants, pending), nil
	case has.Cmp(*wants) != 0:
		return "", errors.New("it is being resized")
	default:
		return has.String(), nil
	}
}

// replaceLentPod keeps batch arriving, and checks those that run.
func (r *run) replaceLentPod() {
	r.t.Helper()
	running := slices.DeleteFunc(r.Pods("lent"), func(pod corev1.Pod) bool { return !lab.Ready(&pod) })
	for i := range running {
		r.Must(lab.CountedAsOrdinary(&running[i]))
	}
	if len(running) > 0 {
		_ = r.Client.CoreV1().Pods(r.Namespace).Delete(r.t.Context(), running[0].Name, metav1.DeleteOptions{}) // it may have been preempted
	}
}

// condition returns the reason of a pod's condition.
func condition(pod *corev1.Pod, kind corev1.PodConditionType) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c.Reason
		}
	}
	return ""
}
