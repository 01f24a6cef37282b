package kubeapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
)

const (
	inquiryPoll = 100 * time.Millisecond
	// abandonedAfter is how long somebody else's inquiry may be in the way. If they are still there, they ask again.
	abandonedAfter = 5 * time.Second
	cleanUpTimeout = 5 * time.Second
)

// Inquire asks a node's koordlet through the API server, and waits until ctx ends for the answer.
func (c *Client) Inquire(ctx context.Context, node string, question inspect.Question) (*inspect.Answer, error) {
	i := &inquiry{client: c, object: inspect.NewInquiry(node, question),
		collection: path.Join("/apis", inspect.Inquiries.GroupVersion().String(), inspect.Inquiries.Resource)}
	err := wait.PollUntilContextCancel(ctx, inquiryPoll, true, i.step)
	if i.ours != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		_ = i.remove(ctx, i.ours) // failing that, the next asker does it
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("the koordlet of node %s did not answer in time; is it running?", node)
	case apierrors.IsNotFound(err):
		return nil, errors.New("the cluster lacks the NodeInquiry CRD; install it with: koordctl manifests | kubectl apply --server-side -f -")
	}
	return i.answer, err
}

type inquiry struct {
	client     *Client
	collection string
	object     *inspect.NodeInquiry
	answer     *inspect.Answer

	ours, theirs types.UID
	theirsSince  time.Time
}

func (i *inquiry) step(ctx context.Context) (answered bool, err error) {
	if i.ours == "" {
		created, err := create(ctx, i.client, i.collection, i.object)
		if err == nil {
			i.ours = created.UID
		}
		if !apierrors.IsAlreadyExists(err) {
			return false, err
		}
	}
	current, err := Get[inspect.NodeInquiry](ctx, i.client, i.collection, i.object.Name)
	switch {
	case apierrors.IsNotFound(err):
		i.ours = ""
	case err != nil:
		return false, err
	case current.UID == i.ours:
		i.answer = current.Status
	case current.UID != i.theirs:
		i.ours, i.theirs, i.theirsSince = "", current.UID, time.Now()
	case time.Since(i.theirsSince) > abandonedAfter:
		return false, i.remove(ctx, i.theirs)
	}
	return i.answer != nil, nil
}

func (i *inquiry) remove(ctx context.Context, uid types.UID) error {
	body, err := json.Marshal(metav1.NewPreconditionDeleteOptions(string(uid)))
	if err == nil {
		err = i.client.rest.Delete().AbsPath(i.collection, i.object.Name).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
