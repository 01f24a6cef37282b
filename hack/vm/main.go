// Command vm runs programs in the test VM.
package main

import "headroom.dev/headroom/e2e/vmcmd"

func main() { vmcmd.Main() }
