.PHONY: bench-descheduler
bench-descheduler: ## Time a plan for 5,000 nodes against one for 500 (ARGS=-help for more)
	go run ./descheduler/internal/bench $(ARGS)
