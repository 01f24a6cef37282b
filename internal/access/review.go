package access

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	authentication "k8s.io/api/authentication/v1"
	authorization "k8s.io/api/authorization/v1"
)

const maxReviewBytes = 1 << 20

// API is the API server. Client's credentials must be able to create TokenReviews and
// SubjectAccessReviews, as a kubelet's are.
type API struct {
	Server *url.URL
	Client *http.Client
}

// decision is an HTTP status, and why it is not 200.
type decision struct {
	status int
	reason string
}

// review fails only when the API server gives no answer.
func (a API) review(ctx context.Context, token, method, path string) (decision, error) {
	who := authentication.TokenReview{Spec: authentication.TokenReviewSpec{Token: token}}
	if err := create(ctx, a, "apis/authentication.k8s.io/v1/tokenreviews", &who); err != nil {
		return decision{}, err
	}
	if !who.Status.Authenticated {
		return decision{http.StatusUnauthorized, "the API server does not accept this token"}, nil
	}
	user, verb := who.Status.User, strings.ToLower(method)
	may := authorization.SubjectAccessReview{Spec: authorization.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorization.ExtraValue{},
		NonResourceAttributes: &authorization.NonResourceAttributes{Verb: verb, Path: path},
	}}
	for key, values := range user.Extra {
		may.Spec.Extra[key] = authorization.ExtraValue(values)
	}
	if err := create(ctx, a, "apis/authorization.k8s.io/v1/subjectaccessreviews", &may); err != nil {
		return decision{}, err
	}
	if !may.Status.Allowed {
		return decision{
			http.StatusForbidden, fmt.Sprintf("%s needs a ClusterRole that may %s the nonResourceURL %.200q", user.Username, verb, path),
		}, nil
	}
	return decision{status: http.StatusOK}, nil
}

func create[T any](ctx context.Context, a API, path string, object *T) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.Server.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("creating %s: %s", path, response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, maxReviewBytes)).Decode(object)
}
