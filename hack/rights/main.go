// Rights lists what a manifest grants and the API servers' audit logs show no use of.
//
//	rights -audit DIR <MANIFEST
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	rbac "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"headroom.dev/headroom/internal/testenv/verdict"
)

// koordlet stands for the nodes too: it and koordctl are what use their rights.
const koordlet = "koordlet"

// right is one verb of one program on one resource.
type right struct{ program, group, resource, verb string }

func newRight(program, group, resource, verb string) right {
	// An informer lists only where the server cannot stream its first list.
	if verb == "list" || verb == "watch" {
		verb = "list or watch"
	}
	return right{program, group, resource, verb}
}

func (r right) String() string {
	return fmt.Sprintf("%s: %s %s", r.program, r.verb, path.Join(r.group, r.resource))
}

// rare reports whether the code needs a right that the tests' logs do not show.
func (r right) rare() bool {
	return slices.Contains([]string{
		"koord-descheduler: delete scheduling.koordinator.sh/podmigrationjobs",                                            // long after they end
		"koord-scheduler: delete scheduling.koordinator.sh/reservations",                                                  // likewise
		"koord-manager: create scheduling.sigs.k8s.io/elasticquotas",                                                      // by an apply, which is logged as a patch
		"koord-manager: create scheduling.k8s.io/priorityclasses",                                                         // likewise
		"koord-manager: get config.koordinator.sh/clustercolocationprofiles",                                              // while its cache is behind
		"koord-manager: list or watch scheduling.k8s.io/podgroups",                                                        // which the API tests' Kubernetes does not serve
		"koord-manager: get apps/statefulsets", "koord-manager: get apps/daemonsets", "koord-manager: get batch/cronjobs", // as for a Deployment
	}, r.String()) || r.forAutoscaling() || (r.resource == "events" && r.verb == "patch") // when an event repeats
}

// forAutoscaling reports whether a right is used only beside Kueue or Karpenter, which make test-autoscaling runs.
func (r right) forAutoscaling() bool {
	return slices.ContainsFunc([]string{
		" kueue.x-k8s.io/", " karpenter.sh/", "manager: create apps/daemonsets", "manager: patch apps/daemonsets",
		"manager: list or watch policy/poddisruptionbudgets",
	}, func(part string) bool { return strings.Contains(r.String(), part) })
}

func main() {
	dir := flag.String("audit", "", "directory of audit logs")
	flag.Parse()
	granted := map[right]bool{}
	errs := []error{grant(granted, os.Stdin)}
	unused := maps.Clone(granted)
	maps.DeleteFunc(unused, func(r right, _ bool) bool { return r.rare() })
	logs, err := filepath.Glob(filepath.Join(*dir, "*.log"))
	for _, name := range logs {
		errs = append(errs, strike(unused, name))
	}
	var lines []string
	for r := range unused {
		lines = append(lines, r.String()+"\n")
	}
	slices.Sort(lines)
	fmt.Print(strings.Join(lines, ""))
	var line verdict.Line
	line.Add(len(unused) == 0 && len(granted) > 0, "%d of %d rights are not used in %d logs (target 0)", len(unused), len(granted), len(logs))
	line.Exit("rights", errors.Join(append(errs, err)...))
}

// grant adds what a manifest's bindings give through its own roles.
func grant(granted map[right]bool, manifest io.Reader) error {
	type object struct {
		Kind     string
		Metadata metav1.ObjectMeta
		Rules    []rbac.PolicyRule
		RoleRef  rbac.RoleRef
		Subjects []rbac.Subject
	}
	var bindings []object
	rules := map[[2]string][]rbac.PolicyRule{}
	for decoder := yaml.NewYAMLToJSONDecoder(manifest); ; {
		var o object
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		rules[[2]string{o.Kind, o.Metadata.Name}] = o.Rules
		bindings = append(bindings, o)
	}
	for _, binding := range bindings {
		for _, subject := range binding.Subjects {
			program := subject.Name
			if program == "system:nodes" {
				program = koordlet
			}
			for _, rule := range rules[[2]string{binding.RoleRef.Kind, binding.RoleRef.Name}] {
				expand(granted, program, rule)
			}
		}
	}
	return nil
}

func expand(granted map[right]bool, program string, rule rbac.PolicyRule) {
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				// No such resource is served: only an admission policy asks about it.
				if resource != "allocations" {
					granted[newRight(program, group, resource, verb)] = true
				}
			}
		}
	}
}

// strike removes the rights that a log shows in use.
func strike(unused map[right]bool, name string) error {
	log, err := os.Open(name)
	if err != nil {
		return err
	}
	defer log.Close()
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var event struct {
			Verb, UserAgent string
			User            struct{ Username string }
			ObjectRef       struct{ APIGroup, Resource, Subresource string }
		}
		// A server that was killed leaves half a line.
		if json.Unmarshal(lines.Bytes(), &event) != nil {
			continue
		}
		user, object := event.User.Username, event.ObjectRef
		program := user[strings.LastIndex(user, ":")+1:]
		if strings.HasPrefix(user, "system:node:") && !strings.HasPrefix(event.UserAgent, "kubelet") {
			program = koordlet
		}
		delete(unused, newRight(program, object.APIGroup, path.Join(object.Resource, object.Subresource), event.Verb))
	}
	return lines.Err()
}
