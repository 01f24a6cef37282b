TRACES ?= ../shared/data/traces

.PHONY: bench-forecast
bench-forecast: ## Backtest the forecaster on the traces in TRACES=DIR
	go run ./koordctl/internal/bench '$(TRACES)'
