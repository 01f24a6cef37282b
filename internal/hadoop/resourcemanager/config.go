package resourcemanager

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"headroom.dev/headroom/internal/hadoop/hadoopconf"
	"headroom.dev/headroom/internal/hadoop/kerberos"
)

const (
	siteFile, coreFile = "yarn-site.xml", "core-site.xml"
	prefix             = "yarn.resourcemanager."
)

// Config is how to reach one cluster.
type Config struct {
	// Servers has one entry, or with high availability one for each ResourceManager.
	Servers []Server
	// User, if set, is the user or principal to be in this cluster.
	User     string
	Kerberos bool
	// Principal is the servers', with _HOST for each one's host. Pattern, if set, is matched instead.
	Principal, Pattern string
	Protections        []kerberos.Protection
	// MinimumAllocation is the scheduler's. A ResourceManager shuts down a NodeManager that registers with less.
	MinimumAllocation Size
}

// Server is a ResourceManager's two addresses.
type Server struct{ Client, Admin string }

// Clusters lists the clusters in a directory: "" for yarn-site.xml, and ID for ID.yarn-site.xml.
func Clusters(dir string) (ids []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() == siteFile {
			ids = append(ids, "")
		} else if id, ok := strings.CutSuffix(entry.Name(), "."+siteFile); ok && id != "" && utf8.ValidString(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// SiteFile is the name of a cluster's own file.
func SiteFile(cluster string) string { return strings.TrimPrefix(cluster+"."+siteFile, ".") }

// Load reads core-site.xml and ID.core-site.xml, where they exist, and then the cluster's own file.
func Load(dir, cluster string) (Config, error) {
	var properties hadoopconf.Properties
	for _, name := range []string{coreFile, cluster + "." + coreFile} {
		if err := properties.ReadFile(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Config{}, err
		}
	}
	site := filepath.Join(dir, SiteFile(cluster))
	if err := properties.ReadFile(site); err != nil {
		return Config{}, err
	}
	r := reader{properties: &properties}
	config := r.config()
	if r.err != nil {
		return Config{}, fmt.Errorf("%s: %w", site, r.err)
	}
	return config, nil
}

// reader keeps its first error.
type reader struct {
	properties *hadoopconf.Properties
	err        error
}

func (r *reader) fail(format string, args ...any) { r.err = cmp.Or(r.err, fmt.Errorf(format, args...)) }

func (r *reader) get(name string) string {
	value, err := r.properties.Get(name)
	r.err = cmp.Or(r.err, err)
	return value
}

func (r *reader) list(name string) []string {
	return strings.Fields(strings.ReplaceAll(r.get(name), ",", " "))
}

// choice returns which of the words a value is, in any letter case.
func (r *reader) choice(name, value string, words ...string) int {
	i := slices.Index(words, strings.ToLower(cmp.Or(value, words[0])))
	if i < 0 {
		r.fail("%s is %.80q; write %s", name, value, strings.Join(words, " or "))
	}
	return max(i, 0)
}

// count reads one of Hadoop's int properties that cannot be negative.
func (r *reader) count(name, defaultValue string) int32 {
	value := cmp.Or(r.get(name), defaultValue)
	count, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		r.fail("%s is %.80q; write a whole number, such as %s", name, value, defaultValue)
	}
	return int32(count)
}

func (r *reader) config() Config {
	const highAvailability, authentication, protection = prefix + "ha.enabled", "hadoop.security.authentication", "hadoop.rpc.protection"
	config := Config{User: r.get("headroom.operator.user")}
	config.MinimumAllocation = Size{
		VCores:    r.count("yarn.scheduler.minimum-allocation-vcores", "1"),
		Mebibytes: int64(r.count("yarn.scheduler.minimum-allocation-mb", "1024")),
	}
	if r.choice(highAvailability, r.get(highAvailability), "false", "true") == 0 {
		config.Servers = []Server{r.server("")}
	} else {
		for _, id := range r.list(prefix + "ha.rm-ids") {
			config.Servers = append(config.Servers, r.server("."+id))
		}
		if len(config.Servers) == 0 {
			r.fail("%s is true, so set %sha.rm-ids", highAvailability, prefix)
		}
	}
	config.Kerberos = r.choice(authentication, r.get(authentication), "simple", "kerberos") == 1
	if !config.Kerberos {
		return config
	}
	config.Principal, config.Pattern = r.get(prefix+"principal"), r.get(prefix+"principal.pattern")
	if config.Principal == "" && config.Pattern == "" {
		r.fail("%s is kerberos, so set %sprincipal", authentication, prefix)
	}
	for _, word := range r.list(protection) {
		config.Protections = append(config.Protections, 1<<r.choice(protection, word, "authentication", "integrity", "privacy"))
	}
	if len(config.Protections) == 0 {
		config.Protections = []kerberos.Protection{kerberos.Authentication}
	}
	return config
}

func (r *reader) server(suffix string) Server {
	address := func(name, defaultPort string) string {
		name = prefix + name + suffix
		value := cmp.Or(r.get(name), r.get(prefix+"hostname"+suffix))
		host, port, err := net.SplitHostPort(value)
		if err != nil {
			host, port = value, defaultPort
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
			r.fail("%s is %.80q; set it to HOST:PORT, or set %shostname%s", name, value, prefix, suffix)
		}
		return net.JoinHostPort(host, port)
	}
	return Server{Client: address("address", "8032"), Admin: address("admin.address", "8033")}
}

// verifyPrincipal checks the name that a server gives itself, or any service in the realm could pose as the ResourceManager.
func (c Config) verifyPrincipal(address, offered string) error {
	host, _, _ := net.SplitHostPort(address)
	want, _, _ := strings.Cut(cmp.Or(c.Pattern, strings.Replace(c.Principal, "_HOST", strings.ToLower(host), 1)), "@")
	// In Hadoop's patterns a star matches a slash too.
	if matched, _ := path.Match(strings.ReplaceAll(want, "/", "|"), strings.ReplaceAll(offered, "/", "|")); !matched {
		return fmt.Errorf("the server is %.200q and not %q; correct %sprincipal, or set %[3]sprincipal.pattern", offered, want, prefix)
	}
	return nil
}
