#!/bin/sh
# Runs the pipeline's end-to-end tests on servers that CI leaves out, installing what is missing:
#   pgbouncer   behind PgBouncer in transaction mode
#   standby     with a lagging standby listed before the primary
#   nats        on the oldest supported nats-server
# With no argument it runs all three, as in:
#   scripts/conformance.sh
#   scripts/conformance.sh pgbouncer
set -eu
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

[ $# -gt 0 ] || set -- pgbouncer standby nats
for setup; do
	case $setup in
	pgbouncer) ensure_pgbouncer ;;
	standby) ;;
	nats) require_go && ensure_old_nats ;;
	*) die "$setup is not a setup: choose from pgbouncer, standby and nats" ;;
	esac
done
require_go
ensure_postgres
ensure_minio

# Every setup runs these.
pipeline='
TestWholeCascade
TestRestoreAndShares
TestHoldsStopEveryWayToDelete
TestSharedBlobGoesWithItsLastFile
TestPinKeepsForItsTimeAndWhileItsTransactionIsOpen
TestReferencesQueryKeepsKeysAndFolders
TestEnqueuePublishesWithItsTransaction
TestRestoreInTheOutboxStopsAClaim
TestUnreadDeletionProtectsASharedKeyForItsOwnGrace
TestSweepTakesOnlyWhatNothingNames
TestDrillSchemaDroppedAndReplayed
TestDoctorReadsTheRecords'

# Locks, transactions and concurrent statements.
for_pgbouncer='
TestProcessesStartTogetherAndShareTheWork
TestPinsRacingPurgesNeverLoseAnObject
TestATableThatChangesBetweenTwoQueriesKeepsItsKey
TestScheduledSweepRunsInOneProcess
TestUploadSweep
TestSweepsKeepWhatTheySawApartAndLeaveNothing
TestAStandbyThatTurnsUpBehindAPoolerIsNotBelieved
TestAPlainURLMigratesAndNeverCrossesStatements'

for_standby='
TestALaggingStandbyIsNeverAskedAndKeepsNoConnection'

# Streams, consumers and their history.
for_nats='
TestHistoryGap
TestNoGapAfterRestartsAndCrashes
TestNoGapAfterARestartAndANewAgeLimit
TestServiceOutlastsNATSAndItsOwnStreams
TestRestoreStoredDuringAnOutageWins
TestCloudEventsOnUpstreamStreams
TestSourcesReadAnApplicationsOwnEventsAndReplayThem
TestBadEventsBecomeDeadLettersAndHoldNothingUp
TestHoldThatANarrowedFilterSkippedStillKeepsItsFile
TestUndoTakesBackABadDeploy
TestReplayFilters'

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
say "Compiling the tests."
go test -c -vet=off -tags conformance -o "$work/e2e" ./consumer/e2e
cd consumer/e2e
"$work/e2e" -test.list . >"$work/names"

# run VARIABLE=VALUE TESTS fails on a name that no test has, which `go test` would pass over.
run() {
	pattern=
	for name in $pipeline $2; do
		grep -qx "$name" "$work/names" || die "there is no test $name"
		pattern=$pattern${pattern:+|}$name
	done
	env "$1" "$work/e2e" -test.parallel 8 -test.timeout 10m -test.run "^($pattern)\$"
}

failed=
for setup; do
	say "Testing with $setup."
	began=$(date +%s)
	case $setup in
	pgbouncer) run REAPER_TEST_POSTGRES=pgbouncer "$for_pgbouncer" ;;
	standby) run REAPER_TEST_POSTGRES=standby "$for_standby" ;;
	nats) run "REAPER_TEST_NATS=$old_nats_folder/nats-server" "$for_nats" ;;
	esac || failed="$failed $setup"
	say "That took $(($(date +%s) - began)) s."
done
[ -z "$failed" ] || die "tests failed with:$failed"
