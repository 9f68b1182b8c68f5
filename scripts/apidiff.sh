#!/bin/sh
# Fails if a Go name that the released commit exports outside `internal` has
# changed in a way that breaks a program. It compiles with the caller's GOFLAGS,
# so that CI's build serves it too.
set -eu
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

apidiff_version=v0.0.0-20261121134650-e1094eeca1b5
apidiff_folder=$cache/apidiff-$apidiff_version
apidiff=$apidiff_folder/apidiff

require_go
ensure_released_source
if [ ! -x "$apidiff" ]; then
	say "apidiff is missing: building it into $apidiff_folder."
	go_install "golang.org/x/exp/cmd/apidiff@$apidiff_version" "$apidiff_folder" apidiff
fi

module=$(go list -m)
work=$(mktemp -d "$released_folder/apidiff.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# The description includes types of the standard library, so it depends on Go's version.
released_api=$released_folder/api-$apidiff_version-$(go env GOVERSION)
if [ ! -f "$released_api" ]; then
	(cd "$released_folder/source" && GOWORK=off "$apidiff" -m -w "$work/api" "$module")
	mv "$work/api" "$released_api"
fi

# apidiff exits 0 whatever it finds, and names each internal package on standard error.
"$apidiff" -m -incompatible "$released_api" "$module" >"$work/changes" 2>"$work/log" ||
	die "apidiff could not compare the module: $(cat "$work/log")"
if [ -s "$work/changes" ]; then
	die "these changes break programs written against $released_commit:
$(cat "$work/changes")"
fi
say "The Go API is compatible with $released_commit."
