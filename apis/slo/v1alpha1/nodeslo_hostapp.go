package v1alpha1

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headroom.dev/headroom/apis/extension"
)

// HostApplicationSpec names a program that runs on the node outside any pod.
type HostApplicationSpec struct {
	Name string `json:"name,omitempty"`
	// koord-prod, koord-mid, koord-batch or koord-free. If absent, BE is koord-batch and the rest koord-prod.
	Priority extension.PriorityClass `json:"priority,omitempty"`
	// LSE, LSR, LS, BE or SYSTEM.
	QoS extension.QoSClass `json:"qos,omitempty"`
	// The application's cgroup. With neither this nor systemdUnit it is
	// host-best-effort/NAME for BE, and otherwise host-latency-sensitive/NAME.
	CgroupPath *CgroupPath `json:"cgroupPath,omitempty"`
	// A unit such as redis.service, whose cgroup is followed across restarts. Instead of cgroupPath.
	SystemdUnit string `json:"systemdUnit,omitempty"`
	// The cpu and memory that are never lent, however little the application uses.
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// Has no fields.
	Strategy *HostApplicationStrategy `json:"strategy,omitempty"`
}

// HostApplicationStrategy is empty, as in Koordinator.
type HostApplicationStrategy struct{}

// CgroupBase is the cgroup from which a CgroupPath starts.
type CgroupBase string

// The bases. An empty one is CgroupBaseRoot.
const (
	CgroupBaseRoot       CgroupBase = "CgroupRoot"
	CgroupBaseKubepods   CgroupBase = "Kubepods"
	CgroupBaseBurstable  CgroupBase = "KubepodsBurstable"
	CgroupBaseBesteffort CgroupBase = "KubepodsBesteffort"
)

// CgroupPath is the cgroup base/parentDir/relativePath.
type CgroupPath struct {
	// CgroupRoot, Kubepods, KubepodsBurstable or KubepodsBesteffort.
	Base         CgroupBase `json:"base,omitempty"`
	ParentDir    string     `json:"parentDir,omitempty"`
	RelativePath string     `json:"relativePath,omitempty"`
}

// PriorityClass returns the application's priority, defaulted from its QoS.
func (a *HostApplicationSpec) PriorityClass() extension.PriorityClass {
	if class := extension.ParsePriorityClass(string(a.Priority)); class != extension.PriorityNone {
		return class
	}
	if extension.ParseQoSClass(string(a.QoS)) == extension.QoSBE {
		return extension.PriorityBatch
	}
	return extension.PriorityProd
}

// Cgroup returns the cgroup of an application that has no SystemdUnit, as a base and a clean
// relative path strictly below it. It fails for an application that Validate refuses.
func (a *HostApplicationSpec) Cgroup() (CgroupBase, string, error) {
	if errs := a.Validate(field.NewPath("hostApplications").Key(a.Name)); len(errs) > 0 {
		return "", "", errs.ToAggregate()
	}
	if a.CgroupPath == nil {
		if extension.ParseQoSClass(string(a.QoS)) == extension.QoSBE {
			return CgroupBaseRoot, "host-best-effort/" + a.Name, nil
		}
		return CgroupBaseRoot, "host-latency-sensitive/" + a.Name, nil
	}
	return cmp.Or(a.CgroupPath.Base, CgroupBaseRoot), a.CgroupPath.below(), nil
}

func (p *CgroupPath) below() string {
	return strings.TrimPrefix(path.Join("/", p.ParentDir, p.RelativePath), "/")
}

var (
	applicationName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,252}$`)
	unitName        = regexp.MustCompile(`^[A-Za-z0-9:_.@\\][A-Za-z0-9:_.@\\-]{0,246}\.(service|scope|slice)$`)
)

// Validate reports every fault of the application, under the path at.
func (a *HostApplicationSpec) Validate(at *field.Path) (errs field.ErrorList) {
	if !applicationName.MatchString(a.Name) {
		errs = append(errs, field.Invalid(at.Child("name"), a.Name, "must be a letter or digit followed by letters, digits and _.@-"))
	}
	if a.Priority != "" && extension.ParsePriorityClass(string(a.Priority)) == extension.PriorityNone {
		errs = append(errs, field.NotSupported(at.Child("priority"), a.Priority, []extension.PriorityClass{
			extension.PriorityProd, extension.PriorityMid, extension.PriorityBatch, extension.PriorityFree}))
	}
	if a.QoS != "" && extension.ParseQoSClass(string(a.QoS)) == extension.QoSNone {
		errs = append(errs, field.NotSupported(at.Child("qos"), a.QoS, []extension.QoSClass{
			extension.QoSLSE, extension.QoSLSR, extension.QoSLS, extension.QoSBE, extension.QoSSystem}))
	}
	switch {
	case a.SystemdUnit != "" && a.CgroupPath != nil:
		errs = append(errs, field.Forbidden(at.Child("systemdUnit"), "give either systemdUnit or cgroupPath"))
	case a.SystemdUnit != "" && !unitName.MatchString(a.SystemdUnit):
		errs = append(errs, field.Invalid(at.Child("systemdUnit"), a.SystemdUnit,
			"must be the full name of a service, scope or slice, such as redis.service"))
	case a.CgroupPath != nil:
		errs = append(errs, a.CgroupPath.validate(at.Child("cgroupPath"))...)
	}
	for name, quantity := range a.Resources {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			errs = append(errs, field.NotSupported(at.Child("resources"), name, []string{"cpu", "memory"}))
		} else if quantity.Sign() < 0 {
			errs = append(errs, field.Invalid(at.Child("resources", string(name)), quantity.String(), "must not be negative"))
		}
	}
	return errs
}

func (p *CgroupPath) validate(at *field.Path) (errs field.ErrorList) {
	bases := []CgroupBase{CgroupBaseRoot, CgroupBaseKubepods, CgroupBaseBurstable, CgroupBaseBesteffort}
	if p.Base != "" && !slices.Contains(bases, p.Base) {
		errs = append(errs, field.NotSupported(at.Child("base"), p.Base, bases))
	}
	for _, part := range [][2]string{{"parentDir", p.ParentDir}, {"relativePath", p.RelativePath}} {
		name, text := part[0], part[1]
		if slices.Contains(strings.Split(text, "/"), "..") {
			errs = append(errs, field.Invalid(at.Child(name), text, `must not contain "..", which could leave the cgroup root`))
		} else if len(text) > 1024 || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
			errs = append(errs, field.Invalid(at.Child(name), field.OmitValueType{},
				"must be at most 1024 bytes, with no control characters"))
		}
	}
	if len(errs) == 0 && p.below() == "" {
		errs = append(errs, field.Required(at.Child("relativePath"), "the path must name a cgroup below the base, not the base itself"))
	}
	return errs
}
