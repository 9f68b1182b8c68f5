version: "2"

run:
  tests: true

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, misspell, nilerr, rowserrcheck, sqlclosecheck, unconvert]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and the programs behind the scripts may import what they need.
      - linters: [depguard]
        path: (_test\.go$|^scripts/)
      - linters: [forbidigo]
        path: (_test\.go$|^store/blob/|^handlers/internal/purge/send\.go$)
  settings:
    # The other packages of handlers are given only a blob.Reader. This holds those that open the stores.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^blob\.(Store|Deleter|S3|Infrai)\.(Delete|Abort)$
          msg: only handlers/internal/purge/send.go deletes bytes
    # Imports run one way: consumer -> handlers -> store -> events.
    # In lax mode an import passes unless its longest match is a "deny".
    depguard:
      rules:
        events:
          list-mode: lax
          files: ["${config-path}/events/**"]
          allow: [github.com/reaper/reaper/events]
          deny:
            - pkg: github.com/reaper/reaper/
              desc: events imports nothing else of the project
        store:
          list-mode: lax
          files: ["${config-path}/store/**"]
          allow: [github.com/reaper/reaper/events, github.com/reaper/reaper/store]
          deny:
            - pkg: github.com/reaper/reaper/
              desc: of the project, store imports only events and store
        handlers:
          list-mode: lax
          files: ["${config-path}/handlers/**"]
          deny:
            - pkg: github.com/reaper/reaper/consumer
              desc: consumer imports handlers, never the reverse
            - pkg: github.com/nats-io
              desc: only consumer fetches and acks messages
        # Inside handlers: purge, sweep and report -> evidence and ledger -> guard and state.
        state:
          list-mode: lax
          files: ["${config-path}/handlers/internal/state/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
          deny:
            - pkg: github.com/reaper/reaper/
              desc: state is pure, and imports only the types of events and store
        guard:
          list-mode: lax
          files: ["${config-path}/handlers/internal/guard/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/store/blob
          deny:
            - pkg: github.com/reaper/reaper/
              desc: guard is pure, and imports only the types of events, store and blob
        ledger:
          list-mode: lax
          files: ["${config-path}/handlers/internal/ledger/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/handlers/internal/guard
            - github.com/reaper/reaper/handlers/internal/state
          deny:
            - pkg: github.com/reaper/reaper/
              desc: the ledger never calls storage
        evidence:
          list-mode: lax
          files: ["${config-path}/handlers/internal/evidence/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/store/blob
            - github.com/reaper/reaper/handlers/internal/guard
            - github.com/reaper/reaper/internal/tables
          deny:
            - pkg: github.com/reaper/reaper/
              desc: evidence only reads, so it imports neither the ledger nor the purge
        purge:
          list-mode: lax
          files: ["${config-path}/handlers/internal/purge/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/store/blob
            - github.com/reaper/reaper/handlers/internal/guard
            - github.com/reaper/reaper/handlers/internal/evidence
            - github.com/reaper/reaper/handlers/internal/ledger
            - github.com/reaper/reaper/handlers/internal/state
          deny:
            - pkg: github.com/reaper/reaper/
              desc: purge, sweep and report do not import each other
        sweep:
          list-mode: lax
          files: ["${config-path}/handlers/internal/sweep/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/store/blob
            - github.com/reaper/reaper/handlers/internal/guard
            - github.com/reaper/reaper/handlers/internal/evidence
            - github.com/reaper/reaper/handlers/internal/ledger
            - github.com/reaper/reaper/handlers/internal/state
          deny:
            - pkg: github.com/reaper/reaper/
              desc: purge, sweep and report do not import each other
        order:
          list-mode: lax
          files: ["${config-path}/handlers/internal/order/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/handlers/internal/guard
            - github.com/reaper/reaper/handlers/internal/state
          deny:
            - pkg: github.com/reaper/reaper/
              desc: order is pure
        report:
          list-mode: lax
          files: ["${config-path}/handlers/internal/report/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/store/blob
            - github.com/reaper/reaper/handlers/internal/guard
            - github.com/reaper/reaper/handlers/internal/evidence
            - github.com/reaper/reaper/handlers/internal/ledger
            - github.com/reaper/reaper/handlers/internal/state
          deny:
            - pkg: github.com/reaper/reaper/
              desc: purge, sweep and report do not import each other
        stream:
          list-mode: lax
          files: ["${config-path}/consumer/internal/stream/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/handlers$
            - github.com/reaper/reaper/consumer/internal/config
            - github.com/reaper/reaper/consumer/internal/source
          deny:
            - pkg: github.com/reaper/reaper/
              desc: stream knows JetStream, and nothing of the service or the commands
        operator:
          list-mode: lax
          files: ["${config-path}/consumer/internal/operator/**"]
          allow:
            - github.com/reaper/reaper/events
            - github.com/reaper/reaper/store$
            - github.com/reaper/reaper/handlers$
            - github.com/reaper/reaper/consumer/internal/config
            - github.com/reaper/reaper/consumer/internal/source
            - github.com/reaper/reaper/consumer/internal/stream
          deny:
            - pkg: github.com/reaper/reaper/
              desc: operator is the commands' work, below the service
        devstack:
          list-mode: lax
          files: ["${config-path}/consumer/devstack/**"]
          allow: [github.com/reaper/reaper/consumer/devstack]
          deny:
            - pkg: github.com/reaper/reaper/
              desc: devstack imports no layer, so that every layer's tests can use it
        # The demo plays the application, and reads the outcome back by itself.
        sql:
          list-mode: lax
          files:
            - $all
            - "!${config-path}/store/**"
            - "!${config-path}/internal/tables/**"
            - "!${config-path}/consumer/internal/discover/**"
            - "!${config-path}/consumer/devstack/**"
            - "!${config-path}/consumer/internal/demo/**"
          deny:
            - {pkg: database/sql, desc: "only store, tables and discover hold SQL"}
            - {pkg: github.com/jmoiron/sqlx, desc: "only store, tables and discover hold SQL"}
            - {pkg: github.com/lib/pq, desc: "only store, tables and discover hold SQL"}
        s3:
          list-mode: lax
          files:
            - $all
            - "!${config-path}/store/blob/**"
            - "!${config-path}/store/pointer/**"
            - "!${config-path}/consumer/devstack/**"
            - "!${config-path}/consumer/internal/demo/**"
          deny:
            - pkg: github.com/minio/minio-go
              desc: the service reaches object storage only through store/blob

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
