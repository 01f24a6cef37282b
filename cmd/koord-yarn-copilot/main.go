// Command koord-yarn-copilot puts a NodeManager's tasks under the koordlet's protection.
package main

import (
	"os"

	"headroom.dev/headroom/yarn/copilot"
)

func main() {
	if copilot.Command().Execute() != nil {
		os.Exit(1)
	}
}
