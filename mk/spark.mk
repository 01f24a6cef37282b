# Apache Spark in the lab: see docs/spark.md.

.PHONY: test-spark
test-spark: ## Run the manual's Spark walk-through in the lab, with Spark itself (root, micromamba; downloads 750 MB)
	HEADROOM_PATIENCE=$${HEADROOM_PATIENCE:-15m} go test -vet off -tags spark -count 1 -timeout 45m -v ./e2e/spark
