package main

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/openloop"
	"headroom.dev/headroom/e2e/internal/tenancy"
	"headroom.dev/headroom/internal/testenv/programs"
)

// service is a server under one kind of load.
type service struct {
	name, title string
	// server names the pod, and driver is the load generator's path in the client's tenant.
	server, port, driver string
	// rate is requests a second.
	rate int
}

const postgresServer, redisServer, goServer = "postgres", "redis", "go"

func services() []service {
	cpus := runtime.NumCPU()
	return []service{
		{"reads", "PostgreSQL reads", postgresServer, "5432", "/pgbench?script=select-only&", 1000 * cpus},
		{"commits", "PostgreSQL commits", postgresServer, "5432", "/pgbench?script=simple-update&", 300},
		{"redis", "Redis", redisServer, "6379", "/redis?", 2000},
		{"go", "Go HTTP", goServer, "8080", "/drive?", tenancy.BaseRate * cpus},
	}
}

func serviceNames() (names []string) {
	for _, s := range services() {
		names = append(names, s.name)
	}
	return names
}

func serviceNamed(name string) service { return services()[slices.Index(serviceNames(), name)] }

// PostgreSQL's 170 MiB of data do not fit its buffers, so it depends on the page cache.
// A checkpoint or a vacuum would fall in one arm and not in another, so there are none.
const postgresScript = `set -e
initdb --username=postgres --auth=trust --no-locale --no-sync >/dev/null
echo 'host all all all trust' >>$PGDATA/pg_hba.conf
cat >>$PGDATA/postgresql.conf <<END
listen_addresses = '*'
unix_socket_directories = ''
shared_buffers = 32MB
checkpoint_timeout = 1d
max_wal_size = 8GB
autovacuum = off
END
pg_ctl start --wait
pgbench --host=127.0.0.1 --username=postgres --initialize --init-steps=dtGvp --scale=10 postgres
initdb --sync-only
exec /bin/tenant`

const redisScript = `redis-server --save '' --protected-mode no --daemonize yes && exec /bin/tenant`

// servers are the services' pods, and the one that loads them from across the link. None has a class or a limit.
type servers struct {
	byName map[string]*corev1.Pod
	client *corev1.Pod
	link   *link
}

func (b *bench) startServers(names []string) servers {
	found, err := programs.FindServices(b.ctx)
	b.must(err)
	newPod := func(name, memory string) *lab.Pod {
		return lab.NewPod(name).CPU(fmt.Sprintf("%dm", 200*runtime.NumCPU()), "").Memory(memory, "").With(runOnce)
	}
	builders := []*lab.Pod{newPod("client", "64Mi").With(withPrograms(found))}
	needed := func(server string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return serviceNamed(name).server == server })
	}
	if needed(postgresServer) {
		builders = append(builders, newPod(postgresServer, "512Mi").Script(postgresScript).With(withPrograms(found)).With(asPostgres))
	}
	if needed(redisServer) {
		builders = append(builders, newPod(redisServer, "64Mi").Script(redisScript).With(withPrograms(found)))
	}
	if needed(goServer) {
		builders = append(builders, newPod(goServer, "64Mi"))
	}
	pods := b.start(builders...)
	s := servers{byName: map[string]*corev1.Pod{}, client: pods[0], link: b.connect(pods[0])}
	for _, pod := range pods[1:] {
		s.byName[pod.Name] = pod
	}
	return s
}

// runOnce keeps a crash from going unseen.
func runOnce(pod *corev1.Pod, _ *corev1.Container) {
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
}

func mount(pod *corev1.Pod, c *corev1.Container, path string, source corev1.VolumeSource, readOnly bool) {
	name := fmt.Sprint("volume", len(pod.Spec.Volumes))
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: readOnly})
}

func hostPath(path string) corev1.VolumeSource {
	return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}
}

func emptyDir() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

// withPrograms lends a container the machine's programs and libraries, since a lab can pull no image.
func withPrograms(found programs.Services) func(*corev1.Pod, *corev1.Container) {
	return func(pod *corev1.Pod, c *corev1.Container) {
		for _, path := range []string{"/usr", "/lib", "/lib64", "/etc/passwd", found.Root} {
			if _, err := os.Stat(path); err == nil {
				mount(pod, c, path, hostPath(path), true)
			}
		}
		c.Env = append(c.Env,
			corev1.EnvVar{Name: "PATH", Value: "/bin:" + strings.Join(found.Path, ":")},
			corev1.EnvVar{Name: "LD_LIBRARY_PATH", Value: strings.Join(found.LibraryPath, ":")})
	}
}

// asPostgres runs as nobody, since PostgreSQL refuses root.
func asPostgres(pod *corev1.Pod, c *corev1.Container) {
	mount(pod, c, "/data", emptyDir(), false)
	c.Env = append(c.Env, corev1.EnvVar{Name: "PGDATA", Value: "/data/postgres"})
	c.SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(65534))}
}

// cacheData gives PostgreSQL back the pages that the last antagonist took.
func (b *bench) cacheData(s servers) {
	if pod := s.byName[postgresServer]; pod != nil {
		ask[int64](b, pod, "/cache?dir=/data/postgres/base")
	}
}

func (b *bench) load(s servers, of service, seconds, seed int) ([]openloop.Request, error) {
	target := net.JoinHostPort(s.byName[of.server].Status.PodIP, of.port)
	path := fmt.Sprintf("%starget=%s&rate=%d&seconds=%d&seed=%d", of.driver, target, of.rate, seconds, seed)
	return tenancy.Ask[[]openloop.Request](b.ctx, b.tenants, s.client, path)
}
