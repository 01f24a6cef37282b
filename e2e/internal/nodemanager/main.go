// Command nodemanager stands in for a NodeManager in the chart's pod, and finds its cgroup in the chart's yarn-site.xml.
// /launch?id=ID&mb=N&load=FLAGS starts a task, which runs package load.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"regexp"
	"strconv"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/testenv/load"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

func main() {
	if len(os.Args) > 1 {
		log.Fatal(load.Main(os.Args[1:]))
	}
	site, err := os.ReadFile(os.Getenv("HADOOP_CONF_DIR") + "/yarn-site.xml")
	if err != nil {
		log.Fatal(err)
	}
	property := func(suffix string) string {
		return string(regexp.MustCompile(regexp.QuoteMeta(suffix) + `</name><value>([^<]*)`).FindSubmatch(site)[1])
	}
	mount, err := cgroup.Detect(property("cgroups.mount-path"))
	if err != nil {
		log.Fatal(err)
	}
	manager := &yarntest.NodeManager{Mount: mount, Hierarchy: cgroup.Path(property("cgroups.hierarchy")), Memory: property("resource.memory.enabled") == "true"}
	http.Handle("/", manager)
	http.HandleFunc("/launch", func(w http.ResponseWriter, r *http.Request) {
		mebibytes, _ := strconv.ParseInt(r.FormValue("mb"), 10, 64)
		// Its CPU time counts from when the copilot has moved it.
		script := fmt.Sprintf("until grep -Eq '(cpuacct[^:]*|^0:):.*%s' /proc/self/cgroup; do sleep 0.1; done; exec nodemanager %s", r.FormValue("id"), r.FormValue("load"))
		if _, err := manager.Launch(r.FormValue("id"), yarntest.Size{VCores: 1, Mebibytes: mebibytes}, script); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:8042", nil))
}
