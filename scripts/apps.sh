#!/bin/sh
# Joins real applications to Reaper with `discover` and `watch` alone, and checks
# that each bucket ends with exactly what its application can read. The arguments
# are rails, django or, by default, both. It installs what is missing.
set -eu
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

[ $# -gt 0 ] || set -- rails django
for app; do
	case $app in
	rails | django) ;;
	*) die "unknown application $app: name rails or django" ;;
	esac
done

# ensure_packages NAME PACKAGE... installs Debian's packages for an application.
ensure_packages() {
	name=$1
	shift
	have apt-get || die "$name is installed from Debian's packages, and there is no apt-get: use Debian 12"
	if [ "$(dpkg-query -W -f '${Status}\n' "$@" 2>/dev/null | grep -c 'ok installed')" = $# ]; then return; fi
	say "$name is missing: installing it with apt-get."
	as_root "$name" "apt-get update -q || echo 'Trying with the package lists at hand.'
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $*" >&2 ||
		die "the installation failed: install $*"
}

ensure_rails() {
	ensure_packages Rails ruby-activestorage ruby-railties ruby-pg ruby-aws-sdk-s3 ruby-image-processing \
		ruby-mini-magick imagemagick
}

ensure_django() {
	ensure_packages Django python3-django python3-django-storages-boto3 python3-boto3 python3-psycopg2
}

# isolated COMMAND... replaces the shell with a command that sees none of the
# caller's variables, so no real database, bucket, profile or proxy is reached.
isolated() {
	exec env -i PATH="$PATH" HOME="$work" LANG=C.UTF-8 AWS_EC2_METADATA_DISABLED=true "$@"
}

# story STEP runs one step of the application.
story() (
	case $app in
	rails) set -- RAILS_ENV=production SECRET_KEY_BASE=unused /usr/bin/ruby scripts/apps/rails/story.rb "$1" ;;
	django) set -- /usr/bin/python3 -B scripts/apps/django/story.py "$1" ;;
	esac
	isolated DATABASE_URL="$database_url" S3_ENDPOINT="$s3_endpoint" S3_REGION="$s3_region" \
		S3_ACCESS_KEY="$s3_access_key" S3_SECRET_KEY="$s3_secret_key" "$@"
)

# A purged folder is looked at once more after transcode_safety.
short_waits='REAPER_RETENTION_ALLOW_SHORT=true REAPER_RETENTION_GRACE=1s REAPER_RETENTION_ORPHAN_AGE=1s
REAPER_RETENTION_TRANSCODE_SAFETY=1s'

# shellcheck disable=SC2086
reaper() (
	isolated $short_waits REAPER_DATABASE_URL="$database_url" REAPER_NATS_URL="$nats_url" \
		REAPER_S3_ENDPOINT="$s3_endpoint" REAPER_S3_REGION="$s3_region" \
		REAPER_S3_ACCESS_KEY="$s3_access_key" REAPER_S3_SECRET_KEY="$s3_secret_key" "$program" "$@"
)

# wait_for WHAT COMMAND... repeats a command until it succeeds, 120 times at most.
wait_for() {
	what=$1
	shift
	for _ in $(seq 120); do
		kill -0 "$stack" 2>/dev/null || die "the stack has stopped: $(cat "$work/stack.log")"
		if "$@"; then return; fi
		sleep 0.5
	done
	die "gave up waiting for $what: $(cat "$work/status" "$work/stack.log" 2>/dev/null)"
}

# stack_setting SECTION KEY prints a setting of the running stack.
stack_setting() {
	sed -n "/^$1:/,/^[a-z]/s/^  $2: //p" "$work/stack/dev-stack.yaml" | tr -d "\"'"
}

# start_stack FLAG... starts Postgres, NATS, S3 and the service. The data outlives a stop; the ports do not.
start_stack() {
	: >"$work/stack.out"
	# shellcheck disable=SC2086
	isolated $short_waits "$program" dev --dir "$work/stack" --http.listen 127.0.0.1:0 "$@" \
		>"$work/stack.out" 2>"$work/stack.log" &
	stack=$!
	wait_for "the stack" grep -q Ready "$work/stack.out"
	database_url=$(stack_setting database url)
	nats_url=$(stack_setting nats url)
	s3_endpoint=$(stack_setting s3 endpoint)
	s3_region=$(stack_setting s3 region)
	s3_access_key=$(stack_setting s3 access_key)
	s3_secret_key=$(stack_setting s3 secret_key)
	wait_for "the service" is_ready
}

is_ready() {
	reaper healthcheck --http.listen "$(stack_setting http listen)" >"$work/status" 2>&1
}

stop_stack() {
	if [ -z "$stack" ]; then return; fi
	kill "$stack" 2>/dev/null || true
	wait "$stack" || true
	stack=
}

# Succeeds when every event is applied, and no cleanup is left but those whose key is in use.
is_idle() {
	reaper status --config "$config" >"$work/status" || return 1
	awk '
		/^WAITING/ { in_table = 1; next }
		/^$/ { in_table = 0 }
		in_table && $1 != "referenced" { busy = 1 }
		/^reaper-/ && $3 + $4 > 0 { busy = 1 }
		/^Dead letters:/ && $NF > 0 { busy = 1 }
		/^Events in the outbox: +0$/ { drained = 1 }
		END { exit busy || !drained }
	' "$work/status"
}

# keys STEP FILE stores the keys that a step prints, sorted.
keys() {
	story "$1" >"$work/printed" || die "$app: the step '$1' failed"
	LC_ALL=C sort -u "$work/printed" >"$work/$2"
}

count() { wc -l <"$work/$1"; }

# expect_bucket WHAT FILE... fails unless the bucket holds the keys in these files, and no others.
expect_bucket() {
	what=$1
	shift
	(cd "$work" && LC_ALL=C sort -u "$@" >expected)
	keys list stored
	diff -u "$work/expected" "$work/stored" >&2 || die "$app: the bucket should hold $what (- is missing, + is left over)"
	echo "  ok  the bucket holds $what: $(count stored) objects"
}

# One orphan is more than the usual share of so small a bucket.
sweep() { reaper sweep orphans --config "$config" --max-share 0.5 "$@"; }

sweep_finds_upload() {
	sweep --list >"$work/status" 2>&1 || die "the sweep failed: $(cat "$work/status")"
	grep -qF -f "$work/never_named" "$work/status"
}

play() {
	config=$work/reaper.yaml
	start_stack --buckets media
	story versions
	story seed
	keys read seeded
	expect_bucket "what the application stored" seeded

	reaper discover --buckets media >"$config"
	cat "$config"
	stop_stack
	start_stack --config "$config"
	reaper watch --config "$config" --apply

	# While Reaper is paused, anything that goes was deleted by the application.
	reaper pause --config "$config" >/dev/null
	keys change never_named
	keys list before
	[ -z "$(LC_ALL=C comm -23 "$work/seeded" "$work/before")" ] || die "$app deleted objects itself"
	echo "  ok  the application deleted nothing itself: $(count before) objects"
	[ -s "$work/never_named" ] || die "$app left nothing for the sweep"

	reaper resume --config "$config" >/dev/null
	wait_for "the triggers' cleanups" is_idle
	keys read readable
	expect_bucket "what the application reads, and the rolled-back upload" readable never_named

	wait_for "the rolled-back upload to be old enough" sweep_finds_upload
	sweep --apply
	wait_for "the sweep's cleanups" is_idle
	keys read readable
	expect_bucket "exactly what the application reads" readable
	stop_stack
}

require_go
ensure_postgres
for app; do "ensure_$app"; done
program=$cache/bin/reaper
say "Building Reaper into $cache/bin."
go build -o "$program" ./consumer/cmd/reaper

stack=
root=$(mktemp -d)
trap 'stop_stack; rm -rf "$root"' EXIT
trap 'exit 1' HUP INT TERM
# Under root, Postgres runs as another user, who must reach its folder.
chmod 755 "$root"
for app; do
	work=$(mktemp -d "$root/$app.XXXXXX")
	chmod 755 "$work"
	play
done
