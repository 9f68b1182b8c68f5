#!/usr/bin/env bash
# Builds release archives and their SHA256SUMS into dist/, from the commit that is checked out.
# One commit and one version of Go give the same bytes. Arguments are the targets, as in:
#   scripts/release.sh linux/amd64 darwin/arm64
# VERSION names the release; it defaults to what `git describe` says.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
for target; do
	[[ $target =~ ^(linux|darwin)/[a-z0-9]+$ ]] || die "\"$target\" is not a target; give linux or darwin and an architecture, such as linux/amd64"
done
require_go
tar=$(command -v gtar || command -v tar)
[[ $("$tar" --version) == *GNU* ]] || die "reproducible archives need GNU tar; on macOS, run: brew install gnu-tar"
git rev-parse -q --verify HEAD >/dev/null || die "a release is built from a commit; run this in a clone"
version=${VERSION:-$(git describe --tags --always)}
[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9.+_-]*$ ]] || die "\"$version\" cannot be part of a file's name; set VERSION to one such as v1.2.3"
[ -z "$(git status --porcelain)" ] || say "Changes that are not committed are left out."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/source" "$work/common/completions" "$work/out"
git archive HEAD | "$tar" -x -C "$work/source"
# The documents link to the schemas and the example.
git archive HEAD LICENSE README.md CONTRIBUTING.md docs deploy events/schemas scripts/examples | "$tar" -x -C "$work/common"

build() {
	CGO_ENABLED=0 GOFLAGS=-trimpath GOWORK=off GOOS=${1%/*} GOARCH=${1#*/} go -C "$work/source" build -buildvcs=false \
		-ldflags="-s -w -X github.com/reaper/reaper/consumer/internal/telemetry.version=$version" -o "$2" ./consumer/cmd/reaper
}

build "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" "$work/reaper"
for shell in bash zsh fish; do
	"$work/reaper" completion "$shell" >"$work/common/completions/reaper.$shell"
done

for target; do
	name=reaper_${version}_${target/\//_}
	say "Building $name."
	rm -rf "${work:?}/$name"
	cp -R "$work/common" "$work/$name"
	build "$target" "$work/$name/reaper"
	"$tar" -c -C "$work" --format=gnu --sort=name --mtime="@$(git log -1 --format=%ct)" \
		--owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX "$name" | gzip -n >"$work/out/$name.tar.gz"
done

(cd "$work/out" && shasum -a 256 -- *.tar.gz >SHA256SUMS)
mkdir -p dist
mv "$work"/out/* dist/
cat dist/SHA256SUMS
