GENERATORS += generate-hook-protocol

.PHONY: generate-hook-protocol
generate-hook-protocol:
	go -C hack/tools build -o ../../bin/tools/protogen ./protogen
	bin/tools/protogen apis/runtime/v1alpha1/api.proto

.PHONY: test-critest bench-proxy
test-critest: ## Run the CRI validation suite directly and through the proxy (root)
	go test -count 1 -v -timeout 30m ./e2e/critest -critest

bench-proxy: ## Measure the proxy's CPU, latency and memory against their targets (root)
	go build -o bin/bench-proxy ./e2e/bench/proxy
	bin/bench-proxy
