// Command koordctl is the operator's command for Headroom.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"headroom.dev/headroom/koordctl"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// The first signal asks the command to finish safely; a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(koordctl.Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
