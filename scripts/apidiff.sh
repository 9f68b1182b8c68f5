#!/bin/sh
# Fails if a Go name that the released commit exports outside `internal` has
# changed in a way that breaks a program. It compiles with the caller's GOFLAGS,
# so that CI's build serves it too. Go's build cache keeps the release's export data.
set -eu
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

require_go
ensure_released_source
GOWORK=off go -C scripts/apidiff run . "$released_folder/source" "$PWD"
say "The Go API is compatible with $released_commit."
