version: "2"
run:
  build-tags:
    - browser
    - docker
    - mesos
    - upgrade
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # The layers of docs/architecture.md. Of this module, each may import only what it allows. Tests may import anything.
    depguard:
      rules:
        internal:
          files: ["${config-path}/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
          deny: &other-layers
            - {pkg: github.com/allot/allot/, desc: see the layers in docs/architecture.md}
        allocator:
          files: ["${config-path}/allocator/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
            - github.com/allot/allot/allocator
          deny: *other-layers
        api:
          files: ["${config-path}/api/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
            - github.com/allot/allot/allocator
            - github.com/allot/allot/api
          deny: *other-layers
        snapshot:
          files: ["${config-path}/snapshot/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
            - github.com/allot/allot/allocator
            - github.com/allot/allot/api
            - github.com/allot/allot/snapshot
          deny: *other-layers
        fsm:
          files: ["${config-path}/fsm/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
            - github.com/allot/allot/allocator
            - github.com/allot/allot/api
            - github.com/allot/allot/snapshot
            - github.com/allot/allot/fsm
          deny: *other-layers
        cluster:
          files: ["${config-path}/cluster/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
            - github.com/allot/allot/allocator
            - github.com/allot/allot/api
            - github.com/allot/allot/snapshot
            - github.com/allot/allot/fsm
            - github.com/allot/allot/cluster
          deny: *other-layers
        transport:
          files: ["${config-path}/transport/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
            - github.com/allot/allot/allocator
            - github.com/allot/allot/api
            - github.com/allot/allot/snapshot
            - github.com/allot/allot/fsm
            - github.com/allot/allot/cluster
            - github.com/allot/allot/transport
          deny: *other-layers
        simulate:
          files: ["${config-path}/simulate/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
            - github.com/allot/allot/allocator
            - github.com/allot/allot/trace
            - github.com/allot/allot/simulate
          deny: *other-layers
        client:
          files: ["${config-path}/client/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/allot/allot/internal
            - github.com/allot/allot/allocator
            - github.com/allot/allot/api
            - github.com/allot/allot/client
          deny:
            - {pkg: github.com/allot/allot/, desc: a master must not link the server}
            - {pkg: github.com/hashicorp/raft, desc: a master must not link the server}
            - {pkg: go.etcd.io/bbolt, desc: a master must not link the server}
        examples:
          files: ["${config-path}/examples/**"]
          list-mode: lax
          allow:
            - github.com/allot/allot/allocator$
            - github.com/allot/allot/allocator/resources
            - github.com/allot/allot/allottest
            - github.com/allot/allot/client$
          deny:
            - {pkg: github.com/allot/allot/, desc: an example imports only what users may}
        # Within allocator/internal, each package imports only later ones: planner, packing, inspect, ledger, validate, quota, model, stored, bulk.
        packing:
          files: ["${config-path}/allocator/internal/packing/**", "!$test"]
          deny:
            - pkg: github.com/allot/allot/allocator/internal/planner
        inspect:
          files: ["${config-path}/allocator/internal/inspect/**", "!$test"]
          deny:
            - pkg: github.com/allot/allot/allocator/internal/planner
            - pkg: github.com/allot/allot/allocator/internal/packing
        ledger:
          files: ["${config-path}/allocator/internal/ledger/**", "!$test"]
          deny:
            - pkg: github.com/allot/allot/allocator/internal/planner
            - pkg: github.com/allot/allot/allocator/internal/packing
            - pkg: github.com/allot/allot/allocator/internal/inspect
        validate:
          files: ["${config-path}/allocator/internal/validate/**", "!$test"]
          deny:
            - pkg: github.com/allot/allot/allocator/internal/planner
            - pkg: github.com/allot/allot/allocator/internal/packing
            - pkg: github.com/allot/allot/allocator/internal/inspect
            - pkg: github.com/allot/allot/allocator/internal/ledger
        quota:
          files: ["${config-path}/allocator/internal/quota/**", "!$test"]
          deny:
            - pkg: github.com/allot/allot/allocator/internal/planner
            - pkg: github.com/allot/allot/allocator/internal/packing
            - pkg: github.com/allot/allot/allocator/internal/inspect
            - pkg: github.com/allot/allot/allocator/internal/ledger
            - pkg: github.com/allot/allot/allocator/internal/validate
        model:
          files: ["${config-path}/allocator/internal/model/**", "!$test"]
          deny:
            - pkg: github.com/allot/allot/allocator/internal/planner
            - pkg: github.com/allot/allot/allocator/internal/packing
            - pkg: github.com/allot/allot/allocator/internal/inspect
            - pkg: github.com/allot/allot/allocator/internal/ledger
            - pkg: github.com/allot/allot/allocator/internal/validate
            - pkg: github.com/allot/allot/allocator/internal/quota
        stored:
          files: ["${config-path}/allocator/internal/stored/**", "!$test"]
          deny:
            - pkg: github.com/allot/allot/allocator/internal/planner
            - pkg: github.com/allot/allot/allocator/internal/packing
            - pkg: github.com/allot/allot/allocator/internal/inspect
            - pkg: github.com/allot/allot/allocator/internal/ledger
            - pkg: github.com/allot/allot/allocator/internal/validate
            - pkg: github.com/allot/allot/allocator/internal/quota
            - pkg: github.com/allot/allot/allocator/internal/model
        bulk:
          files: ["${config-path}/allocator/internal/bulk/**", "!$test"]
          deny:
            - pkg: github.com/allot/allot/allocator/internal/planner
            - pkg: github.com/allot/allot/allocator/internal/packing
            - pkg: github.com/allot/allot/allocator/internal/inspect
            - pkg: github.com/allot/allot/allocator/internal/ledger
            - pkg: github.com/allot/allot/allocator/internal/validate
            - pkg: github.com/allot/allot/allocator/internal/quota
            - pkg: github.com/allot/allot/allocator/internal/model
            - pkg: github.com/allot/allot/allocator/internal/stored
    errcheck:
      # Printing for a person, and closing what was only read, have no failure to act on.
      exclude-functions:
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (*os.File).Close
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/allot/allot
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
