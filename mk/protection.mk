.PHONY: bench-colocation bench-qos
bin/bench-colocation: FORCE
	go build -o $@ ./e2e/bench/colocation

bench-colocation: build bin/bench-colocation ## Measure a service's p99 beside batch work, and how fast batch is cut, named and evicted (root)
	bin/bench-colocation $(BENCH_FLAGS)

bench-qos: build bin/bench-colocation ## Measure the effect of CPU ranking, burst, and disk and network limits (root)
	bin/bench-colocation -name bench-qos -stages rank,burst,disk,network $(BENCH_FLAGS)
