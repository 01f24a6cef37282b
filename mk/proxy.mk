GENERATORS += generate-hook-protocol

.PHONY: generate-hook-protocol
generate-hook-protocol:
	go -C tools build -o ../bin/tools/protogen ./protogen
	bin/tools/protogen apis/runtime/v1alpha1/api.proto
