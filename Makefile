# TRACES is a directory with conformance/, beyond/ and resources.jsonl.
TRACES ?=
# WORKLOADS is a directory with make.py and judge.py.
WORKLOADS ?=
# MESOS_PREFIX is where Mesos is installed, and MESOS_TEST flags for the tests that run it.
MESOS_PREFIX ?= /usr/local
MESOS_TEST ?=

# MESOS is a directory with replies of Mesos masters.
MESOS ?=
GOLANGCI_LINT ?= golangci-lint
PROMTOOL ?= promtool
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --always --dirty)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64

SEED ?= 1
DURATION ?= 1m
RUNS ?= 1

# BENCH is flags for the benchmarks; BENCH=-help lists them.
BENCH ?=

STATIC = CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=$(VERSION)"

.PHONY: build mesos-module static dist image test test-race test-traces test-workloads test-import test-mesos test-docker test-browser test-upgrade test-openapi test-alerts chaos chaos-sim chaos-mutants bench lint

build:
	go build -o bin/allot ./cmd/allot

# The files of the image. Any user may write to data, so that a container can run as the owner of its keys.
static:
	GOOS=linux $(STATIC) -o bin/static/allot ./cmd/allot
	mkdir -p bin/static/data
	chmod 1777 bin/static/data

image: static
	docker build -f deploy/Dockerfile -t allot .

dist:
	$(if $(VERSION),,$(error give VERSION=vX.Y.Z outside a git checkout))
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=allot_$(VERSION)_$$platform; \
		mkdir -p dist/$$name/deploy; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} $(STATIC) -o dist/$$name/allot ./cmd/allot; \
		cp -R README.md docs dist/$$name; \
		cp deploy/allot.service deploy/allot.yaml deploy/alerts.yml dist/$$name/deploy; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > SHA256SUMS

test:
	go test ./...
	go -C bench test .

# These packages are the ones that share memory between goroutines. The first tests that are skipped would only be slow.
# When a member's address changes, Raft overwrites its ID with an equal string while reading it unlocked.
test-race:
	CGO_ENABLED=1 go test -race -skip 'RunConverges|RunsConverge|PlantedBugs|NoCycleCanMatch|AddressesMayChange' \
		./client ./cluster ./cluster/internal/lending ./cluster/internal/raftfix ./cluster/internal/storage ./fsm \
		./internal/security ./server/internal/metrics ./transport ./transport/internal/dashboard

test-traces:
	$(if $(TRACES),,$(error give TRACES=DIR))
	ALLOT_TRACES=$(abspath $(TRACES)) go test -count=1 -run 'TestTraces|TestParseAgreesWithMesos' ./allocator/...

test-workloads: build
	$(if $(WORKLOADS),,$(error give WORKLOADS=DIR))
	.ci/workloads bin/allot $(abspath $(WORKLOADS))

mesos-module:
	$(MAKE) -C mesos/module MESOS_PREFIX=$(abspath $(MESOS_PREFIX))

test-mesos: build mesos-module
	go test -tags mesos -count=1 -v -timeout 30m ./mesos -prefix $(abspath $(MESOS_PREFIX)) $(MESOS_TEST)

test-import:
	$(if $(MESOS),,$(error give MESOS=DIR))
	ALLOT_MESOS=$(abspath $(MESOS)) go test -count=1 -run TestRecordedReplies ./cmd/allot/internal/mesos

test-docker: static
	go test -count=1 -tags docker ./deploy

# It needs chromium on the PATH, or another name in CHROMIUM.
test-browser:
	go test -count=1 -tags browser ./transport/internal/dashboard

# It builds the commit in .ci/release, so it needs the history. The timeout covers that build too.
test-upgrade:
	go test -count=1 -timeout 30m -tags upgrade ./jepsen/upgrade

test-openapi:
	.ci/openapi-client

test-alerts:
	go test -count=1 -run TestEveryAlert ./deploy
	$(PROMTOOL) check rules deploy/alerts.yml
	$(PROMTOOL) test rules deploy/alerts_test.yml

chaos:
	go run ./jepsen -seed $(SEED) -duration $(DURATION) -runs $(RUNS)

chaos-sim:
	go run ./jepsen -simulate -seed $(SEED) -duration $(DURATION) -runs $(RUNS)

chaos-mutants:
	go run ./jepsen -mutants -seed $(SEED) -runs $(RUNS)

# The commit that the benchmarks compare with. A checkout without its history leaves those rows out.
bin/allot-de3e90a:
	if git cat-file -e 'de3e90a^{commit}' 2>/dev/null; then \
		source=$$(mktemp -d) && trap 'rm -r "$$source"' EXIT && \
		git archive de3e90a | tar -x -C "$$source" && \
		go -C "$$source" build -buildvcs=false -o "$(abspath $@)" ./cmd/allot; \
	fi

bench: build bin/allot-de3e90a
	go -C bench build -o ../bin/bench .
	bin/bench $(BENCH)

lint:
	go build ./...
	go vet -tags docker,browser,upgrade ./...
	go mod tidy -diff
	$(GOLANGCI_LINT) run
	go -C bench build -o /dev/null .
	go -C bench vet .
	go -C bench mod tidy -diff
	cd bench && $(GOLANGCI_LINT) run
