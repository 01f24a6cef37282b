// Koord-runtime-proxy stands between the kubelet and the container runtime, and calls hook servers.
package main

import (
	"os"

	"headroom.dev/headroom/runtimeproxy"
)

func main() {
	if runtimeproxy.Command().Execute() != nil {
		os.Exit(1)
	}
}
