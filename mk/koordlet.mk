.PHONY: bench-koordlet
bench-koordlet: $(addprefix bin/,lab koordctl koordlet koord-manager koord-descheduler koord-runtime-proxy) ## Measure the koordlet's CPU and memory at 110 pods, and at ten times the cgroups (root)
	go build -o bin/bench-koordlet ./e2e/bench/koordlet
	bin/bench-koordlet $(BENCH_FLAGS)
