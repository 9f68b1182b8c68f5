#!/bin/sh
# Runs the tests against real Postgres, JetStream, MinIO, SeaweedFS, Varnish,
# promtool and Chromium, installing what is missing. Arguments go to `go test`, as in:
#   scripts/test.sh -run Restore -v
#   scripts/test.sh ./store/blob -run Conformance
#   scripts/test.sh -race
set -eu
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

require_go
ensure_test_tools
ensure_minio

race=-race=false
case " $* " in
*" -race "*) race=-race ;;
esac

names_a_package() {
	module=$(go list -m)
	for argument; do
		case $argument in
		"$module"/*) return 0 ;;
		./*) if [ -d "${argument%/...}" ]; then return 0; fi ;;
		esac
	done
	return 1
}

if ! names_a_package "$@"; then
	# Left to itself, `go test` compiles some packages while others' tests run, and starves those.
	say "Compiling the tests."
	go list "$race" -export -test ./... >/dev/null
	scripts/released.sh "$race" >/dev/null || say "The upgrade tests will fail."
	set -- ./... "$@"
fi
# Most tests wait for deadlines, not for the processor. .ci/run has the whole of go vet.
# Go's own limit of 10 minutes for a package is too near on a slow machine.
exec go test "$race" -vet=off -p 3 -parallel 8 -timeout 30m "$@"
