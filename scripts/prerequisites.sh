# shellcheck shell=sh
# Sourced by the scripts, from the repository's root. Each ensure_ function
# installs one thing if it is missing, and says so.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/reaper

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

require_go() {
	have go || die "Go is not on the PATH: install it from https://go.dev/dl/"
}

# Looks where consumer/devstack does.
have_postgres() (
	IFS=:
	for folder in $PATH /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/libexec/postgresql* \
		/opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin \
		/home/linuxbrew/.linuxbrew/opt/postgresql*/bin /usr/local/pgsql/bin \
		/opt/conda/bin ${CONDA_PREFIX:+"$CONDA_PREFIX/bin"}; do
		if [ -x "$folder/initdb" ] && [ -x "$folder/postgres" ]; then exit 0; fi
	done
	exit 1
)

# as_root NAME COMMAND runs a shell command that installs NAME.
as_root() {
	if [ "$(id -u)" = 0 ]; then
		sh -ec "$2"
	elif have sudo; then
		sudo sh -ec "$2"
	else
		die "installing $1 needs root, and there is no sudo. Put its programs on the PATH, or have root run:
$2"
	fi
}

# Debian's package creates and starts a cluster unless this setting is there
# while it installs. The other package managers start nothing.
# shellcheck disable=SC2016
apt_install='setting=/etc/postgresql-common/createcluster.d/reaper.conf
trap "rm -f $setting" EXIT
trap "exit 1" HUP INT TERM
mkdir -p "${setting%/*}"
echo "create_main_cluster = false" >"$setting"
apt-get update -q || echo "Trying with the package lists at hand."
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends postgresql'

ensure_postgres() {
	if have_postgres; then return; fi
	say "Postgres is missing: installing it with the system's package manager."
	if have apt-get; then
		as_root Postgres "$apt_install"
	elif have dnf; then
		as_root Postgres 'dnf install -y postgresql-server'
	elif have apk; then
		as_root Postgres 'apk add postgresql postgresql-client'
	elif have brew; then
		brew install postgresql@17
	else
		die "found none of apt-get, dnf, apk and brew: install the PostgreSQL server, and put initdb and postgres on the PATH"
	fi >&2 || die "the installation failed: install the PostgreSQL server, and put initdb and postgres on the PATH"
	have_postgres || die "Postgres is installed, but initdb and postgres were not found: put their folder on the PATH"
}

# go_install PACKAGE@VERSION FOLDER NAME builds FOLDER/NAME. The program appears
# whole or not at all, so an interrupted build is never taken for a cached one.
go_install() (
	mkdir -p "$2"
	draft=$(mktemp -d "$2/build.XXXXXX")
	trap 'rm -rf "$draft"' EXIT
	trap 'exit 1' HUP INT TERM
	GOBIN=$draft CGO_ENABLED=0 go install -ldflags='-s -w' "$1" || die "could not build $1"
	mv "$draft/$3" "$2/$3"
)

# consumer/devstack looks in the same folder. A minio on the PATH is not enough,
# because the tests describe how this version behaves.
minio_commit=7aac2a2c5b7c
minio_folder=$cache/minio-$minio_commit
have_minio() { [ -n "${REAPER_TEST_MINIO:-}" ] || [ -x "$minio_folder/minio" ]; }

ensure_minio() {
	if have_minio; then return; fi
	say "MinIO is missing: building it into $minio_folder. This takes about three minutes, once."
	go_install "github.com/minio/minio@v0.0.0-20260212201848-$minio_commit" "$minio_folder" minio
}

# build_weed FOLDER builds inside the module, because `go install` refuses one
# that has a replace directive.
build_weed() (
	module=github.com/seaweedfs/seaweedfs@v0.0.0-20261109003541-7506e5f91cd6
	mkdir -p "$1" && cd "$1" && go mod download "$module" &&
		CGO_ENABLED=0 go -C "$(go env GOMODCACHE)/$module" build -ldflags='-s -w' -o "$1/draft" ./weed &&
		mv draft weed
)

# The tests of store/blob look in the same places.
ensure_seaweedfs() {
	weed_folder=$cache/seaweedfs
	if [ -n "${REAPER_TEST_WEED:-}" ] || [ -x "$weed_folder/bin/weed" ] || have weed; then return; fi
	if have micromamba; then
		say "SeaweedFS is missing: installing it from conda-forge into $weed_folder."
		micromamba create -qy -p "$weed_folder" -c conda-forge seaweedfs=4.18
	else
		say "SeaweedFS is missing: building it into $weed_folder. This takes several minutes, once."
		build_weed "$weed_folder/bin"
	fi >&2 || die "the installation failed: install SeaweedFS, and put weed on the PATH or name it in REAPER_TEST_WEED"
}

have_varnish() (
	PATH=$PATH:/usr/sbin:/usr/local/sbin
	have varnishd
)

# apt_install_idle PACKAGE UNITS prints the commands that install a package whose
# services would start now and at every boot. A policy-rc.d that forbids the first
# is put there for the installation, unless the system has its own.
# shellcheck disable=SC2016
apt_install_idle() {
	printf '%s\n' 'policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
	trap "rm -f $policy" EXIT
	trap "exit 1" HUP INT TERM
	printf "#!/bin/sh\nexit 101\n" >$policy
	chmod +x $policy
fi
apt-get update -q || echo "Trying with the package lists at hand."' \
		"DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $1" \
		"if [ -d /run/systemd/system ]; then systemctl disable --now $2; fi"
}

ensure_varnish() {
	if have_varnish; then return; fi
	have apt-get || die "Varnish is missing: install it, and put varnishd on the PATH"
	say "Varnish is missing: installing it with apt-get."
	as_root Varnish "$(apt_install_idle varnish 'varnish varnishncsa')" >&2 ||
		die "the installation failed: install Varnish, and put varnishd on the PATH"
}

ensure_pgbouncer() {
	if have pgbouncer || [ -x /usr/sbin/pgbouncer ]; then return; fi
	have apt-get || die "PgBouncer is missing: install it, and put pgbouncer on the PATH"
	say "PgBouncer is missing: installing it with apt-get."
	as_root PgBouncer "$(apt_install_idle pgbouncer pgbouncer)" >&2 ||
		die "the installation failed: install PgBouncer, and put pgbouncer on the PATH"
}

old_nats_version=2.10.29
old_nats_folder=$cache/nats-server-$old_nats_version

ensure_old_nats() {
	if [ -x "$old_nats_folder/nats-server" ]; then return; fi
	say "nats-server $old_nats_version is missing: building it into $old_nats_folder."
	go_install "github.com/nats-io/nats-server/v2@v$old_nats_version" "$old_nats_folder" nats-server
}

# conda-forge's prometheus package has no promtool.
ensure_promtool() {
	if have promtool || [ -x "$cache/prometheus/bin/promtool" ]; then return; fi
	have apt-get || die "promtool is missing: install Prometheus, and put promtool on the PATH"
	say "promtool is missing: installing it with apt-get."
	as_root promtool "$(apt_install_idle prometheus prometheus)" >&2 ||
		die "the installation failed: install Prometheus, and put promtool on the PATH"
}

apt_install_chromium='apt-get update -q || echo "Trying with the package lists at hand."
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends chromium'

ensure_chromium() {
	if have chromium; then return; fi
	have apt-get || die "Chromium is missing: install it, and put chromium on the PATH"
	say "Chromium is missing: installing it with apt-get."
	as_root Chromium "$apt_install_chromium" >&2 ||
		die "the installation failed: install Chromium, and put chromium on the PATH"
}

# Everything that the tests need but MinIO, which CI builds meanwhile.
ensure_test_tools() {
	ensure_postgres
	ensure_seaweedfs
	ensure_varnish
	ensure_promtool
	ensure_chromium
}

# The release that today's code must stay compatible with.
released_commit=405eb815d723d0c42fb3af674e0392d8350802cc
released_folder=$cache/released-$released_commit

# Unpacks that commit into $released_folder/source, whole or not at all.
ensure_released_source() (
	git cat-file -e "$released_commit^{commit}" ||
		die "the released commit $released_commit is not in this clone's history. Use a full clone, or run: git fetch --unshallow"
	if [ -d "$released_folder/source" ]; then exit 0; fi
	mkdir -p "$released_folder"
	draft=$(mktemp -d "$released_folder/unpack.XXXXXX")
	trap 'rm -rf "$draft"' EXIT
	trap 'exit 1' HUP INT TERM
	mkdir "$draft/source"
	git archive -o "$draft/source.tar" "$released_commit"
	tar -x -f "$draft/source.tar" -C "$draft/source"
	# Another run may have been quicker.
	mv "$draft/source" "$released_folder/" || [ -d "$released_folder/source" ]
)
