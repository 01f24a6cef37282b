// Command lab runs a one-node Kubernetes cluster with Headroom, in private namespaces.
package main

import (
	"os"

	"headroom.dev/headroom/e2e/labcmd"
)

func main() { os.Exit(labcmd.Main()) }
