#!/bin/sh
# Builds the released commit's `reaper` from the clone's history, once, and prints
# the folder that holds it and that commit's `source`. The upgrade tests run it.
# Arguments go to `go build`: with the flags of a build that is already in Go's
# cache, the dependencies are not compiled again.
#   scripts/released.sh -race
set -eu
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

require_go
ensure_released_source
if [ ! -x "$released_folder/reaper" ]; then
	say "Building the released Reaper into $released_folder."
	draft=$(mktemp -d "$released_folder/build.XXXXXX")
	trap 'rm -rf "$draft"' EXIT
	trap 'exit 1' HUP INT TERM
	GOWORK=off go -C "$released_folder/source" build -buildvcs=false "$@" -o "$draft/reaper" ./consumer/cmd/reaper
	mv "$draft/reaper" "$released_folder/reaper"
fi
printf '%s\n' "$released_folder"
