version: "2"

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, forbidigo, funlen, gocritic, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    gocritic:
      disabled-checks: [appendAssign] # buffers are handed from one owner to the next
    misspell:
      ignore-rules: [exportfs]
    funlen:
      lines: 70
      statements: -1
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableChecksOnMethods, disableStutteringCheck]
        - name: package-comments
        - name: context-as-argument
        - name: unreachable-code

    # Who may import whom. "lax" allows every other module, and of ours only the
    # packages that are listed.
    depguard:
      rules:
        core:
          list-mode: strict
          files: ["${config-path}/core/**", "!${config-path}/core/env/envtest/**", "!$test"]
          allow:
            - github.com/tidemark-log/tidemark/core
            - github.com/tidemark-log/tidemark/hdf5
            - github.com/go-faster/city
            - github.com/klauspost/reedsolomon
            - google.golang.org/protobuf
            - bufio
            - bytes
            - cmp
            - compress/flate
            - container/heap
            - crypto/sha256
            - encoding
            - errors
            - fmt
            - hash
            - io$
            - io/fs
            - iter
            - log/slog
            - maps
            - math
            - path$
            - regexp$
            - regexp/syntax
            - slices
            - sort
            - strconv
            - strings
            - time
            - unicode
        one-owner-of-files:
          list-mode: lax
          files: ["${config-path}/core/**", "${config-path}/cmd/tidemark/**", "!${config-path}/core/archive/table/**", "!$test"]
          deny:
            - pkg: github.com/tidemark-log/tidemark/hdf5
              desc: only core/archive/table knows a file's layout
        rpc:
          list-mode: lax
          files: ["${config-path}/core/rpc/**", "!$test"]
          allow: [github.com/tidemark-log/tidemark/core/env, github.com/tidemark-log/tidemark/core/errs, github.com/tidemark-log/tidemark/core/ordered]
          deny:
            - pkg: github.com/tidemark-log/tidemark
              desc: rpc knows no message and no role
        below-the-roles:
          list-mode: lax
          files: ["${config-path}/core/archive/**", "${config-path}/core/query/**", "${config-path}/core/wire/**", "!$test"]
          deny:
            - {pkg: github.com/tidemark-log/tidemark/core/player, desc: the roles build on this package}
            - {pkg: github.com/tidemark-log/tidemark/core/session, desc: the roles build on this package}
            - {pkg: github.com/tidemark-log/tidemark/core/stores, desc: the roles build on this package}
            - {pkg: github.com/tidemark-log/tidemark/core/offline, desc: the roles build on this package}
        hdf5:
          list-mode: lax
          files: ["${config-path}/hdf5/**", "!$test"]
          allow: [github.com/tidemark-log/tidemark/hdf5]
          deny: &ours
            - pkg: github.com/tidemark-log/tidemark
              desc: ARCHITECTURE.md says which of our packages this one may import
        rdma:
          list-mode: lax
          files: ["${config-path}/rdma/*.go", "!$test"]
          deny: *ours
        sim:
          list-mode: lax
          files: ["${config-path}/sim/**", "!$test"]
          allow: [github.com/tidemark-log/tidemark/core/env]
          deny: *ours
        faults:
          list-mode: lax
          files: ["${config-path}/faults/**", "!$test"]
          allow: [github.com/tidemark-log/tidemark/sim]
          deny: *ours
        scenarios:
          list-mode: lax
          files: ["${config-path}/scenarios/**", "!$test"]
          allow:
            - github.com/tidemark-log/tidemark/core
            - github.com/tidemark-log/tidemark/faults
            - github.com/tidemark-log/tidemark/hdf5
            - github.com/tidemark-log/tidemark/scenarios
            - github.com/tidemark-log/tidemark/sim
          deny: *ours
        runtime:
          list-mode: lax
          files: ["${config-path}/runtime/**", "!$test"]
          allow: [github.com/tidemark-log/tidemark/core, github.com/tidemark-log/tidemark/rdma, github.com/tidemark-log/tidemark/runtime]
          deny: *ours
        client:
          list-mode: lax
          files: ["${config-path}/client/**", "!$test"]
          allow:
            - github.com/tidemark-log/tidemark/core
            - github.com/tidemark-log/tidemark/internal/calendar
            - github.com/tidemark-log/tidemark/internal/connection
            - github.com/tidemark-log/tidemark/runtime/host
          deny: *ours
        logql:
          list-mode: lax
          files: ["${config-path}/logql/**", "!$test"]
          allow: [github.com/tidemark-log/tidemark/client, github.com/tidemark-log/tidemark/internal/logql]
          deny: *ours
        connection:
          list-mode: lax
          files: ["${config-path}/internal/connection/**", "!$test"]
          allow: [github.com/tidemark-log/tidemark/core, github.com/tidemark-log/tidemark/runtime/host]
          deny: *ours
        admin:
          list-mode: lax
          files: ["${config-path}/internal/admin/**", "!$test"]
          allow: [github.com/tidemark-log/tidemark/client, github.com/tidemark-log/tidemark/core, github.com/tidemark-log/tidemark/internal/connection]
          deny: *ours
        no-command-line:
          list-mode: lax
          files: ["${config-path}/internal/admin/**", "${config-path}/internal/daemon/**"]
          deny:
            - pkg: github.com/spf13
              desc: flags belong in cmd/tidemark
            - pkg: os/signal
              desc: signals belong in cmd/tidemark
        gateway:
          list-mode: lax
          files: ["${config-path}/gateway/**", "!$test"]
          allow:
            - github.com/tidemark-log/tidemark/client
            - github.com/tidemark-log/tidemark/core/budget
            - github.com/tidemark-log/tidemark/core/query
            - github.com/tidemark-log/tidemark/gateway
            - github.com/tidemark-log/tidemark/internal/admin
            - github.com/tidemark-log/tidemark/internal/ingest
            - github.com/tidemark-log/tidemark/internal/logql
            - github.com/tidemark-log/tidemark/runtime/host
            - github.com/tidemark-log/tidemark/runtime/ration
          deny: *ours
        ingest:
          list-mode: lax
          files: ["${config-path}/internal/ingest/**", "!$test"]
          allow:
            - github.com/tidemark-log/tidemark/client
            - github.com/tidemark-log/tidemark/core/budget
            - github.com/tidemark-log/tidemark/core/event
            - github.com/tidemark-log/tidemark/core/query
            - github.com/tidemark-log/tidemark/internal/ingest
          deny: *ours
        no-flags:
          list-mode: lax
          files: ["${config-path}/gateway/**", "${config-path}/internal/ingest/**"]
          deny:
            - pkg: github.com/spf13/pflag
              desc: describe it as a lines.Parameter, which gateway.ParseQuery parses and cmd/tidemark makes a flag of

    # These apply to core alone. Its own test forbids go statements and channels.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker|Local)$
          msg: the core's clock comes from env
        - pattern: ^rand\.(Int.*|Uint.*|Float.*|N|Perm|Shuffle|NormFloat64|ExpFloat64)$
          pkg: ^math/rand
          msg: the core's randomness comes from env
        - pattern: ^slog\.(Default|Debug|Info|Warn|Error|Log)$
          msg: the core's logger comes from env

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [gocritic]
        path: ^rdma/
        text: dupSubExpr # in the pointer checks that cgo generates
      - linters: [forbidigo]
        path-except: ^core/
      - linters: [forbidigo]
        path: (_test\.go|core/env/envtest/.*)$

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
