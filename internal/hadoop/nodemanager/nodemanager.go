// Package nodemanager reads a NodeManager's REST interface.
package nodemanager

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"time"

	"github.com/jcmturner/gokrb5/v8/spnego"

	"headroom.dev/headroom/internal/hadoop/kerberos"
)

const (
	// ContainersPath lists the containers.
	ContainersPath = "/ws/v1/node/containers"
	maxReplyBytes  = 16 << 20
	timeout        = 10 * time.Second
	// No container asks for more.
	maxMebibytes, maxVCores = 1 << 26, 1 << 20
)

// Container is a task.
type Container struct {
	ID        ContainerID `json:"id"`
	State     string      `json:"state"`
	User      string      `json:"user"`
	Mebibytes int64       `json:"totalMemoryNeededMB"`
	VCores    int64       `json:"totalVCoresNeeded"`
}

// Finished means that its main process has ended.
func (c Container) Finished() bool {
	return slices.Contains([]string{"DONE", "EXITED_WITH_SUCCESS", "EXITED_WITH_FAILURE", "LOCALIZATION_FAILED",
		"CONTAINER_CLEANEDUP_AFTER_KILL", "CONTAINER_RESOURCES_CLEANINGUP"}, c.State)
}

// Stopping means that the NodeManager is ending it.
func (c Container) Stopping() bool { return c.State == "KILLING" }

// Client asks one NodeManager.
type Client struct {
	url         *url.URL
	credentials kerberos.Credentials
	http        http.Client
}

// New takes HOST:PORT or a URL. The credentials are used only if the NodeManager asks for them.
func New(address string, credentials kerberos.Credentials) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" {
		base, err = url.Parse("http://" + address)
	}
	if err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("%q is neither HOST:PORT nor a URL such as https://HOST:8044", address)
	}
	jar, err := cookiejar.New(nil) // a login lasts as long as its cookie
	return &Client{base.JoinPath(ContainersPath), credentials, http.Client{Timeout: timeout, Jar: jar, Transport: &http.Transport{}}}, err
}

// Containers lists them, finished ones included. A NodeManager may leave out those of other users.
func (c *Client) Containers(ctx context.Context) ([]Container, error) {
	reply, err := c.read(ctx, c.url)
	if err != nil {
		return nil, err
	}
	containers, err := parse(reply)
	if err != nil {
		return nil, fmt.Errorf("the reply of %s: %w", c.url.Redacted(), err)
	}
	return containers, nil
}

// Disowns reports whether the NodeManager says that it has no such container. Unlike the list, that answer is the same
// for every user.
func (c *Client) Disowns(ctx context.Context, id ContainerID) (bool, error) {
	reply, err := c.read(ctx, c.url.JoinPath(string(id)))
	// Only its own words count, since a proxy may answer 404 too.
	if err != nil && bytes.Contains(reply, []byte("container with id, "+id+", not found")) {
		return true, nil
	}
	return false, err
}

// read returns the reply even with the error for a status other than OK.
func (c *Client) read(ctx context.Context, target *url.URL) ([]byte, error) {
	response, err := c.get(ctx, target, false)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		response.Body.Close()
		response, err = c.get(ctx, target, true)
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode != http.StatusOK:
		return reply, fmt.Errorf("%s answered %s", target.Redacted(), response.Status)
	case len(reply) > maxReplyBytes:
		return nil, fmt.Errorf("the reply of %s is over %d MiB", target.Redacted(), maxReplyBytes>>20)
	}
	return reply, nil
}

func (c *Client) get(ctx context.Context, target *url.URL, login bool) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	switch {
	case login && c.credentials.Keytab == "":
		request.URL.RawQuery = "user.name=yarn" // simple authentication with no anonymous access
	case login:
		session, err := c.credentials.Login()
		if err != nil {
			return nil, err
		}
		defer session.Destroy()
		if err := spnego.SetSPNEGOHeader(session, request, "HTTP/"+c.url.Hostname()); err != nil {
			return nil, err
		}
	}
	return c.http.Do(request)
}

// parse takes each way in which Hadoop's JSON libraries write a list: none as null, {} or "", and one without its brackets.
func parse(reply []byte) ([]Container, error) {
	var outer struct{ Containers json.RawMessage }
	if err := json.Unmarshal(reply, &outer); err != nil {
		return nil, err
	}
	if outer.Containers == nil {
		return nil, errors.New(`it has no "containers"; is this a NodeManager?`)
	}
	var inner struct{ Container json.RawMessage }
	if err := json.Unmarshal(outer.Containers, &inner); err != nil && string(outer.Containers) != `""` {
		return nil, err
	}
	list := inner.Container
	if !bytes.HasPrefix(list, []byte("[")) && string(list) != "null" {
		list = slices.Concat([]byte("["), list, []byte("]"))
	}
	var containers []Container
	if err := json.Unmarshal(list, &containers); err != nil {
		return nil, err
	}
	for _, c := range containers {
		if !c.ID.Valid() || c.Mebibytes < 0 || c.Mebibytes > maxMebibytes || c.VCores < 0 || c.VCores > maxVCores {
			return nil, fmt.Errorf("container %.100q of %d MB and %d vcores makes no sense", c.ID, c.Mebibytes, c.VCores)
		}
	}
	return containers, nil
}
