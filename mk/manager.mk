.PHONY: bench-manager
bench-manager: bin/koord-manager ## Measure the manager's CPU and memory at 500 and 5,000 nodes (ARGS=-help for more)
	go build -o bin/bench-manager ./e2e/bench/manager
	bin/bench-manager $(ARGS)
