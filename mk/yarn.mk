# Hadoop YARN: see docs/yarn.md.

GENERATORS += generate-hadoop-protocol

.PHONY: generate-hadoop-protocol test-hadoop test-yarn-cluster bench-yarn
generate-hadoop-protocol:
	go -C hack/tools build -o ../../bin/tools/protogen ./protogen
	bin/tools/protogen internal/hadoop/hadooppb/hadoop.proto

test-hadoop: ## Run the YARN client against Apache Hadoop's own RPC server (Java 17; downloads 450 MB)
	go test -count 1 -v -timeout 30m ./yarn/conformance -hadoop

test-yarn-cluster: ## Run the YARN client against your cluster, with ARGS='-conf DIR -node HOST:PORT'
	go test -count 1 -v -run TestYourCluster ./yarn/conformance $(ARGS)

bench-yarn: ## Simulate YARN tasks beside the services in TRACES=DIR: CPU gained and tasks evicted
	go run ./koordlet/internal/bench $(ARGS) '$(TRACES)'
