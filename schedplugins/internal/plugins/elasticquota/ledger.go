package elasticquota

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/preempt"
	"headroom.dev/headroom/schedplugins/internal/quota"
)

const (
	// wakePeriod is how soon a refused pod hears that its quota has room.
	wakePeriod = 200 * time.Millisecond
	// reclaimPeriod is how often a pod with a right to room looks again for pods to preempt.
	reclaimPeriod = 10 * time.Second

	termsChanged = "the pod's quota labels or requests changed while it waited"
)

// ledger feeds the process's one quota.Tree from the API.
type ledger struct {
	// handle is any profile's: they share the waiting pods.
	handle fwk.Handle
	pods   corelisters.PodLister
	// Set by the constructors only.
	args           args.Once[Args]
	schedulers     sets.Set[string]
	ignoreOverhead bool

	mutex   sync.Mutex
	tree    *quota.Tree
	objects objects
}

func newLedger(handle fwk.Handle, shared *cluster.Cluster) (*ledger, error) {
	core := handle.SharedInformerFactory().Core().V1()
	l := &ledger{
		handle: handle, pods: core.Pods().Lister(), schedulers: sets.New[string](), tree: quota.New(), objects: objects{byName: map[string]map[string]*written{}},
		ignoreOverhead: utilfeature.DefaultFeatureGate.Enabled(ignorePodOverhead),
	}
	shared.WhenLeading(func(ctx context.Context) { l.wakePods(ctx, handle) })
	return l, errors.Join(
		cluster.Follow(shared, core.Pods().Informer(), locked(l, l.observe), locked(l, func(pod *corev1.Pod) { l.tree.RemovePod(pod.UID) })),
		cluster.Follow(shared, core.Nodes().Informer(),
			locked(l, func(node *corev1.Node) {
				l.tree.SetNode(node.Name, node.Labels, extension.QuotaOffer(node.Status.Allocatable))
			}),
			locked(l, func(node *corev1.Node) { l.tree.RemoveNode(node.Name) })),
		l.watchQuotas(shared))
}

func locked[T any](l *ledger, change func(T)) func(T) {
	return func(object T) {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		change(object)
	}
}

// configure adds a profile.
func (l *ledger) configure(ctx context.Context, profile string, object runtime.Object, namespace string) error {
	l.schedulers.Insert(profile)
	a, err := readArgs(object, namespace)
	if err == nil {
		err = l.args.Set(a, object != nil)
	}
	if err != nil {
		return err
	}
	for _, notice := range a.notices() {
		klog.FromContext(ctx).Info("notice: " + Name + ": " + notice)
	}
	a = l.args.Value
	l.tree.Options = quota.Options{MaxOnly: !a.EnableRuntimeQuota, KeepMins: !a.EnableMinQuotaScale, SpareOrdinary: a.DisableDefaultQuotaPreemption}
	l.settle(extension.DefaultQuota)
	l.settle(extension.SystemQuota)
	return nil
}

// observe takes the API's word on a pod, but a pending one keeps any place that this scheduler has given or promised it.
func (l *ledger) observe(pod *corev1.Pod) {
	if pod = cluster.Current(l.pods, pod); pod == nil {
		return
	}
	next := l.read(pod)
	if last, _ := l.tree.Pod(pod.UID); next.State == quota.Pending && last.State == quota.Placed {
		if waiting := l.handle.GetWaitingPod(pod.UID); waiting != nil {
			l.rejectIfEdited(waiting)
		}
		return
	} else if next.State == quota.Pending && last.State == quota.Promised {
		next.State, next.Host = last.State, last.Host
	}
	l.tree.SetPod(next)
}

func (l *ledger) rejectIfEdited(waiting fwk.WaitingPod) {
	placed, known := l.tree.Pod(waiting.GetPod().UID)
	if now := cluster.Current(l.pods, waiting.GetPod()); known && now != nil && !l.holdsFor(placed, now) {
		waiting.Reject(Name, termsChanged)
	}
}

// holdsFor reports whether what was decided for one version of a pod stands for another.
func (l *ledger) holdsFor(judged quota.Pod, other *corev1.Pod) bool {
	return judged.ResourceVersion == other.ResourceVersion || judged.SameTerms(l.read(other))
}

func (l *ledger) read(pod *corev1.Pod) quota.Pod {
	charged := pod
	if l.ignoreOverhead {
		charged = new(*pod)
		charged.Spec.Overhead = nil
	}
	read := quota.Pod{Pod: pod, Charge: extension.QuotaCharge(extension.PodRequests(charged)), Host: pod.Spec.NodeName}
	switch {
	case read.Host != "" && preempt.LeavingSoon(pod):
		read.State = quota.Leaving
	case read.Host != "":
		read.State = quota.Placed
	case pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0 && l.schedulers.Has(pod.Spec.SchedulerName):
		read.State = quota.Pending
	}
	return read
}

// admit judges a party. In a trial it only says where the pod may run.
func (l *ledger) admit(party preempt.Party, trial bool) (where quota.Territory, verdict quota.Verdict, known bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// The queue may hear of a pod, or of an edit, before the ledger does.
	for _, pod := range party {
		if last, known := l.tree.Pod(pod.UID); !known || last.ResourceVersion != pod.ResourceVersion {
			l.observe(pod)
		}
	}
	if _, known = l.tree.Pod(party[0].UID); !known {
		return where, verdict, false
	}
	if verdict.Quota, where = l.tree.Where(party[0].UID); !trial {
		verdict = l.tree.Admit(party)
	}
	return where, verdict, true
}

// assume gives a pod its place, unless it is not the version that was judged.
func (l *ledger) assume(assumed *corev1.Pod) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	pod, known := l.tree.Pod(assumed.UID)
	if !known {
		return true
	}
	if !l.holdsFor(pod, assumed) {
		return false
	}
	pod.Pod, pod.State, pod.Host = assumed, quota.Placed, assumed.Spec.NodeName
	l.tree.SetPod(pod)
	return true
}

func (l *ledger) forget(assumed *corev1.Pod) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if now := cluster.Current(l.pods, assumed); now != nil {
		l.tree.SetPod(l.read(now))
	}
}

// promise counts a pod against its quota while it waits for its victims, so that no other takes what they leave.
func (l *ledger) promise(to *corev1.Pod, node string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if pod, _ := l.tree.Pod(to.UID); pod.State == quota.Pending || pod.State == quota.Promised {
		if pod.State, pod.Host = quota.Promised, node; node == "" {
			pod.State = quota.Pending
		}
		l.tree.SetPod(pod)
	}
}

func (l *ledger) wakePods(ctx context.Context, queue fwk.PodActivator) {
	var seen uint64
	var retried time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var woken []*corev1.Pod
		l.mutex.Lock()
		began := time.Now()
		// An edit may have come after a pod had its place, and before it was listed as waiting.
		l.handle.IterateOverWaitingPods(l.rejectIfEdited)
		if retry := time.Since(retried) >= reclaimPeriod; retry || seen != l.tree.Changes() {
			if seen = l.tree.Changes(); retry {
				retried = time.Now()
			}
			woken = l.tree.Woken(retry)
		}
		took := time.Since(began)
		l.mutex.Unlock()
		cycle.Activate(ctx, queue, woken)
		// However many pods wait, this keeps the books from other pods a twentieth of the time at most.
		time.Sleep(min(20*took, reclaimPeriod))
	}, wakePeriod)
}

// rules is a preempt.RulesFor.
func (l *ledger) rules(party []*corev1.Pod) preempt.Rules {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return lockedReclaim{&l.mutex, l.tree.Reclaim(party)}
}

type lockedReclaim struct {
	mutex   *sync.Mutex
	reclaim *quota.Reclaim
}

func (r lockedReclaim) Party() []*corev1.Pod { return r.reclaim.Party }

func (r lockedReclaim) Widen() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.reclaim.Widen()
}

func (r lockedReclaim) Takeable(chosen, pods []*corev1.Pod) []*corev1.Pod {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.reclaim.Takeable(chosen, pods)
}

func (r lockedReclaim) Complete(chosen []*corev1.Pod, rank func([]*corev1.Pod) []*corev1.Pod) ([]*corev1.Pod, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.reclaim.Complete(chosen, rank)
}
