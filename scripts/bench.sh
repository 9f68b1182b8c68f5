#!/bin/sh
# Measures Reaper on real Postgres, JetStream and MinIO, installing what is
# missing, and prints a Markdown table. It needs Linux. Arguments go to the
# program in scripts/bench (-h lists them), as in:
#   scripts/bench.sh -only unique,rewritten -files 1000 -v
set -eu
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

peers=$cache/bench-peers
PATH=$peers/bin:$PATH

# Midnight Commander is also called mc.
have_peers() { have rclone && have s5cmd && have mc && mc --version 2>&1 | grep -q MinIO; }

ensure_peers() {
	if have_peers; then return; fi
	have micromamba || die "the peers are missing: put rclone, s5cmd and MinIO's mc on the PATH, install micromamba, or leave them out with -only"
	say "The peers are missing: installing rclone, s5cmd and mc from conda-forge into $peers."
	micromamba create -qy -p "$peers" -c conda-forge rclone s5cmd minio-client >&2 ||
		die "the installation failed: put rclone, s5cmd and MinIO's mc on the PATH"
}

require_go
ensure_postgres
ensure_minio
case " $* " in
*peers*) ensure_peers ;;
*-only* | *" -h "*) ;;
*) ensure_peers ;;
esac

say "Building Reaper and the benchmark into $cache/bin."
go build -o "$cache/bin/reaper" ./consumer/cmd/reaper
# The program has the same name, by which the benchmark counts its CPU time.
ensure_released_source
released=$cache/bin/released/reaper
GOWORK=off go -C "$released_folder/source" build -buildvcs=false -o "$released" ./consumer/cmd/reaper
# The benchmark's module follows the service's requirements. A copy of its
# go.mod takes those changes, so that a run leaves the repository as it was.
cp scripts/bench/go.mod "$cache/bin/bench.mod"
sort -u go.sum scripts/bench/go.sum >"$cache/bin/bench.sum"
go -C scripts/bench build -mod=mod -modfile="$cache/bin/bench.mod" -o "$cache/bin/bench" .
exec "$cache/bin/bench" -reaper "$cache/bin/reaper" -released "$released" "$@"
