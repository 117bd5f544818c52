TIDEMARK_TOOLS ?= $(CURDIR)/.tools
export TIDEMARK_TOOLS

# Tests on data that is not ours to distribute use a folder shared/data beside the checkout, if there is one.
TIDEMARK_TEST_DATA ?= $(realpath ../shared/data)
export TIDEMARK_TEST_DATA

# The tools' own programs come last, so that a test can tell them from the system's.
with_tools = PATH="$$PATH:$(TIDEMARK_TOOLS)/bin"

# golangci-lint applies exclusions by path, so nothing that it reads may come from another checkout. Two caches keep
# the path at which they first saw a file: its own, and Go's, which under -trimpath shares what cgo generates.
export GOLANGCI_LINT_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tidemark-lint$(CURDIR)
golangci = $(with_tools) GOFLAGS="$$(go env GOFLAGS) -trimpath=false" golangci-lint run

SWEEP_TIME ?= 10m
CHAOS_TIME ?= 5m
CHAOS_SEED ?= 0
CHAOS_RACE ?= -race
CHAOS_STORES ?= 0

# From Debian: what the build tag rdma needs, and what the guest of test-vm is made with.
rdma_headers = libibverbs-dev librdmacm-dev
vm_packages = qemu-system-x86 cpio e2fsprogs ibverbs-providers iproute2 kmod libtirpc3 libwrap0 netbase

.PHONY: build tools test screenshot lint sweep upgrade mutants mutants-few sim-race sim-coverage bench

build:
	go build -o tidemark ./cmd/tidemark

tools:
	@scripts/install-tools

# gotestsum ends with the tests that were skipped, and why. Vetting is left to golangci-lint.
# No result is reused, since Go's cache does not see the sources of a program that a test builds.
# The simulator comes first, so that it has the time for which the tests of real processes wait.
test: tools
	go run gotest.tools/gotestsum@v1.13.0 --format pkgname -- -vet=off -count=1 -timeout 15m ./scenarios ./...

# The README's picture, of logs that the test makes up.
screenshot: tools
	TIDEMARK_SCREENSHOT=$(CURDIR)/docs/web.png go test -count=1 -run TestPageFindsAnIncident ./cmd/tidemark

lint: tools
	@set -e; sources=$$(git ls-files '*.go'); unformatted=$$(gofmt -l $$sources); \
		test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go mod tidy -diff
	GOOS=darwin go vet ./runtime/host
	$(golangci) ./...
	$(golangci) --build-tags slurm ./deploy/slurm
	$(with_tools) actionlint

.PHONY: lint-clients

c_checks = -O2 -Wall -Wextra -Werror -pedantic -c -o /dev/null

lint: lint-clients
lint-clients: tools
	cd client/python && export $(with_tools) RUFF_NO_CACHE=true && ruff check && ruff format --check && mypy --cache-dir /dev/null
	$(CC) -std=c99 $(c_checks) client/c/tidemark.c
	$(CXX) -x c++ -std=c++11 -DTIDEMARK_TLS $(c_checks) client/c/tidemark.c
	$(CC) -std=c99 $(c_checks) -isystem "$(TIDEMARK_TOOLS)/include" -Iclient/c client/c/examples/mpi_log.c
	$(CC) -std=c99 $(c_checks) -Iclient/c client/c/tests/bench.c

.PHONY: test-slurm

# Debian's packages may start munge, which the test does not use: it starts daemons of its own, as root.
test-slurm: export PATH := $(PATH):/usr/sbin:/sbin
test-slurm: tools
	@scripts/install-debian slurmctld slurmd slurm-client munge
	go test -tags slurm -count=1 -exec "$$(test "$$(id -u)" = 0 && echo env || echo sudo -n -E env "PATH=$$PATH")" ./deploy/slurm

.PHONY: build-rdma lint-rdma test-vm

build-rdma:
	CGO_ENABLED=1 go build -tags rdma -o tidemark ./cmd/tidemark

lint: lint-rdma
lint-rdma: tools
	@scripts/install-debian $(rdma_headers)
	go vet -tags rdma,vm ./rdma ./internal/tools/vm/... ./cmd/tidemark
	$(golangci) --build-tags rdma,vm ./rdma ./internal/tools/vm/...

# RUN chooses tests, as -run does.
test-vm:
	@scripts/install-debian $(rdma_headers) $(vm_packages)
	go run ./internal/tools/vm -test.run='$(value RUN)'

# Fresh seeds, for SWEEP_TIME.
sweep:
	go run ./cmd/tidemark-sim sweep --time "$(SWEEP_TIME)"

# It needs the history of the repository.
upgrade:
	go run ./cmd/tidemark-sim upgrade --seeds 1-2000

mutants:
	go run ./cmd/tidemark-sim mutants

# One for each of the keeper, the grapher and the player. A test makes sure that all the others still apply.
mutants-few:
	go run ./cmd/tidemark-sim mutants free-on-receipt report-before-record skip-missing-file

# A build with the race detector must give each seed the same hash.
sim-race:
	go test -race -run OneSeedGivesOneHash ./cmd/tidemark-sim

sim-coverage:
	@scripts/sim-coverage

# BENCH has its flags, such as BENCH='-w one -s tidemark,minlog'. Under go run it would not get signals.
bench: tools
	go build -C cmd/peerbench -o peerbench .
	PATH="$(TIDEMARK_TOOLS)/bin:$$PATH" exec cmd/peerbench/peerbench --out bench-results $(BENCH)

# peerbench is a module of its own, which ./... leaves out.
.PHONY: test-peerbench lint-peerbench
test: test-peerbench
test-peerbench: tools
	go test -C cmd/peerbench -vet=off -count=1 ./...

lint: lint-peerbench
lint-peerbench: tools
	cd cmd/peerbench && go mod tidy -diff && $(golangci) ./...

# These run real daemons in namespaces of their own. ip is in sbin, which a user's PATH may lack.
.PHONY: chaos reports
chaos reports: export PATH := $(PATH):/usr/sbin:/sbin

chaos: tools
	go run $(CHAOS_RACE) ./cmd/tidemark-chaos run --time "$(CHAOS_TIME)" --seed "$(CHAOS_SEED)" --stores "$(CHAOS_STORES)"

reports: tools
	go run ./cmd/tidemark-chaos failover
	go run ./cmd/tidemark-chaos memory
	go run ./cmd/tidemark-chaos limits
