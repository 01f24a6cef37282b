# The cluster side: the chart, the manifest made from it, and the images.

PINNED := go run ./internal/testbed/programs/path
GENERATORS += generate-manifest

.PHONY: generate-manifest
generate-manifest:
	scripts/render-manifest "$$($(PINNED) helm)"
