name: sweep

# Fresh seeds every night. Each job draws its own first seed, and prints it.
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long each job runs, up to 5h
        default: 1h

permissions:
  contents: read

jobs:
  sweep:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        job: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make sweep
        env:
          SWEEP_TIME: ${{ inputs.time || '1h' }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: failures-${{ matrix.job }}
          path: sim-failures

  coverage:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make sim-coverage
