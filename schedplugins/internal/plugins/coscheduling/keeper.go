package coscheduling

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/gang"
)

const reviewPeriod = 200 * time.Millisecond

var errLeft = errors.New("the pod has left its gang")

func podGroups() schema.GroupVersionResource { return sigs.GroupVersion.WithResource("podgroups") }

// keeper feeds the process's one gang.Book from the API, and carries out its orders.
type keeper struct {
	// handle is any profile's: they share the queue and the waiting pods.
	handle fwk.Handle
	pods   corelisters.PodLister
	args   args.Once[Args]

	mutex sync.Mutex
	book  *gang.Book
}

func newKeeper(handle fwk.Handle, shared *cluster.Cluster) (*keeper, error) {
	pods := handle.SharedInformerFactory().Core().V1().Pods()
	k := &keeper{handle: handle, pods: pods.Lister(), book: gang.New()}
	store, err := cluster.Watch(shared, cluster.Source[*sigs.PodGroup, *sigs.PodGroup]{
		Resource: podGroups(), AddToScheme: sigs.AddToScheme, Object: &sigs.PodGroup{},
		Keep: func(object *sigs.PodGroup) *sigs.PodGroup { return object },
		Apply: func(key string, object *sigs.PodGroup) {
			k.with(func(book *gang.Book) { book.SetPodGroup(key, object) })
		},
	})
	if err != nil {
		return nil, err
	}
	client, err := shared.RESTClient(sigs.GroupVersion, sigs.AddToScheme)
	if err != nil {
		return nil, err
	}
	shared.WhenLeading((&cluster.Publisher[*sigs.PodGroup]{
		Client: client, Resource: podGroups().Resource, Store: store,
		Changes: func() (changes uint64) { k.with(func(book *gang.Book) { changes = book.Changes() }); return changes },
		Wanted:  func() func(*sigs.PodGroup) *sigs.PodGroup { return k.withStatus },
	}).Run)
	shared.WhenLeading(func(ctx context.Context) { wait.UntilWithContext(ctx, k.review, reviewPeriod) })
	return k, errors.Join(
		k.watchFinished(shared),
		cluster.Follow(shared, pods.Informer(),
			k.observe,
			func(pod *corev1.Pod) { k.with(func(book *gang.Book) { book.RemovePod(pod.UID, time.Now()) }) }))
}

// observe leaves a fault in the pod's terms for check to report.
func (k *keeper) observe(pod *corev1.Pod) {
	k.with(func(book *gang.Book) { _ = k.reread(book, pod) })
}

func (k *keeper) reread(book *gang.Book, pod *corev1.Pod) (fault error) {
	if now := cluster.Current(k.pods, pod); now != nil {
		return book.SetPod(now, time.Now())
	}
	return nil
}

// finished is what is kept of a pod that has ended.
type finished struct {
	metav1.ObjectMeta
	gang  string
	phase corev1.PodPhase
}

// watchFinished follows the pods that the scheduler's own informer leaves out. They show that a gang has started, after a restart too.
func (k *keeper) watchFinished(shared *cluster.Cluster) error {
	informer := coreinformers.NewFilteredPodInformer(k.handle.ClientSet(), metav1.NamespaceAll, 0, cache.Indexers{}, func(options *metav1.ListOptions) {
		options.FieldSelector = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"
	})
	err := informer.SetTransform(func(object any) (any, error) {
		if pod, ok := object.(*corev1.Pod); ok {
			return &finished{metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}, gang.NameOf(pod), pod.Status.Phase}, nil
		}
		return object, nil
	})
	note := func(pod *finished, phase corev1.PodPhase) {
		k.with(func(book *gang.Book) { book.SetFinished(pod.gang, pod.UID, phase) })
	}
	shared.Run(informer)
	return errors.Join(err, cluster.Follow(shared, informer, func(pod *finished) { note(pod, pod.phase) }, func(pod *finished) { note(pod, "") }))
}

// with must not call the queue, whose hints take the lock.
func (k *keeper) with(use func(*gang.Book)) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	use(k.book)
}

// act is with for a change whose orders should not wait for the next review.
func (k *keeper) act(change func(*gang.Book)) {
	k.with(func(book *gang.Book) {
		change(book)
		k.carryOut(book.Orders())
	})
}

// carryOut runs under the lock, so that no order reaches a pod that has come round again since.
func (k *keeper) carryOut(orders gang.Orders) {
	for _, uid := range orders.Allow {
		if pod := k.handle.GetWaitingPod(uid); pod != nil {
			pod.Allow(Name)
		}
	}
	for uid, reason := range orders.Reject {
		if pod := k.handle.GetWaitingPod(uid); pod != nil {
			pod.Reject(Name, cycle.Invalid(errors.New(reason)).Message())
		}
	}
}

func (k *keeper) review(ctx context.Context) {
	var woken []*corev1.Pod
	k.with(func(book *gang.Book) {
		woken = book.Review(time.Now())
		k.carryOut(book.Orders())
		k.handle.IterateOverWaitingPods(func(waiting fwk.WaitingPod) {
			// It may have come back since, but as a new member, without its place.
			if pod := waiting.GetPod(); gang.NameOf(pod) != "" && !book.Holds(pod.UID) {
				waiting.Reject(Name, errLeft.Error())
				woken = append(woken, pod)
			}
		})
	})
	cycle.Activate(ctx, k.handle, woken)
}

// check reads the pod again first, since the queue may hear of it before the book does.
func (k *keeper) check(pod *corev1.Pod) (turn gang.Turn, err error) {
	k.with(func(book *gang.Book) {
		if err = k.reread(book, pod); err == nil && !book.Has(pod.UID) {
			err = errLeft
		}
		if err == nil {
			turn = book.Check(pod.UID)
		}
	})
	return turn, err
}

func (k *keeper) hint(_ klog.Logger, pod *corev1.Pod, _, _ any) (hint fwk.QueueingHint, _ error) {
	k.with(func(book *gang.Book) {
		if book.Has(pod.UID) && !book.Told(pod.UID) {
			hint = fwk.Queue
		}
	})
	return hint, nil
}

func (k *keeper) withStatus(object *sigs.PodGroup) *sigs.PodGroup {
	next := *object
	k.with(func(book *gang.Book) { next.Status = book.Status(object, time.Now()) })
	return &next
}
