// Command koord-manager is Headroom's control plane.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"headroom.dev/headroom/manager"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if manager.Command().ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}
