TIDEMARK_TOOLS ?= $(CURDIR)/.tools
export TIDEMARK_TOOLS

# The tools' own programs come last, so that a test can tell them from the system's.
with_tools = PATH="$$PATH:$(TIDEMARK_TOOLS)/bin"

.PHONY: build tools test lint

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
