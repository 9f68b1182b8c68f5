#!/bin/sh
# Runs three Reaper processes under faults on a private stack, and checks the
# promises against what storage saw. Arguments go to scripts/chaos, as in:
#   scripts/chaos.sh -seed 7 -faults 700 -upgrade -pgbouncer -every-behaviour
#   scripts/chaos.sh -plant hold
set -eu
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

require_go
ensure_postgres
ensure_minio
ensure_varnish
case " $* " in
*" -pgbouncer"* | *" --pgbouncer"*) ensure_pgbouncer ;;
esac

go build -o "$cache/bin/chaos" ./scripts/chaos
exec "$cache/bin/chaos" "$@"
