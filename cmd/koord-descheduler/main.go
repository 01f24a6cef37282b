// Command koord-descheduler moves pods off hot nodes, and carries out PodMigrationJobs.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"headroom.dev/headroom/descheduler"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if descheduler.Command().ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}
