# TRACES is a directory with conformance/, beyond/ and resources.jsonl.
TRACES ?=
GOLANGCI_LINT ?= golangci-lint

.PHONY: build test test-race test-traces lint

build:
	go build -o bin/allot ./cmd/allot

test:
	go test ./...

test-race:
	go test -race ./...

test-traces:
	$(if $(TRACES),,$(error give TRACES=DIR))
	ALLOT_TRACES=$(abspath $(TRACES)) go test -count=1 -run 'TestTraces|TestParseAgreesWithMesos' ./allocator/...

lint:
	go build ./...
	go vet ./...
	go mod tidy -diff
	$(GOLANGCI_LINT) run
