// Command koord-descheduler moves pods off hot nodes, and carries out PodMigrationJobs.
package main

import (
	"os"

	"headroom.dev/headroom/descheduler"
)

func main() {
	if descheduler.Command().Execute() != nil {
		os.Exit(1)
	}
}
