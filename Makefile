TIDEMARK_TOOLS ?= $(CURDIR)/.tools
export TIDEMARK_TOOLS

# The tools' own programs come last, so that a test can tell them from the system's.
with_tools = PATH="$$PATH:$(TIDEMARK_TOOLS)/bin"

SWEEP_TIME ?= 10m
CHAOS_TIME ?= 5m
CHAOS_SEED ?= 0

.PHONY: build tools test lint sweep mutants mutants-known sim-coverage bench

build:
	go build -o tidemark ./cmd/tidemark

tools:
	@scripts/install-tools

# gotestsum ends with the tests that were skipped, and why.
test: tools
	go run gotest.tools/gotestsum@v1.13.0 --format pkgname -- -timeout 15m ./...

lint: tools
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go mod tidy -diff
	go vet ./...
	GOOS=darwin go vet ./runtime/host
	$(with_tools) golangci-lint run ./...
	$(with_tools) actionlint

# Fresh seeds, for SWEEP_TIME.
sweep:
	go run ./cmd/tidemark-sim sweep --time "$(SWEEP_TIME)"

mutants:
	go run ./cmd/tidemark-sim mutants --record

mutants-known:
	go run ./cmd/tidemark-sim mutants --known

sim-coverage:
	@scripts/sim-coverage

bench: tools
	$(with_tools) go run ./cmd/tidemark bench --rounds 5 --valkey valkey-server

# These run real daemons in namespaces of their own. ip is in sbin, which a user's PATH may lack.
.PHONY: chaos reports
chaos reports: export PATH := $(PATH):/usr/sbin:/sbin

chaos: tools
	go run -race ./cmd/tidemark-chaos run --time "$(CHAOS_TIME)" --seed "$(CHAOS_SEED)"

reports: tools
	go run ./cmd/tidemark-chaos failover
	go run ./cmd/tidemark-chaos memory
