// Command koord-yarn-operator shares each node's batch capacity between pods and Hadoop YARN.
package main

import (
	"os"

	"headroom.dev/headroom/yarn/operator"
)

func main() {
	if operator.Command().Execute() != nil {
		os.Exit(1)
	}
}
