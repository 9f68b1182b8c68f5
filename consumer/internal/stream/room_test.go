package stream

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestAllowanceIsThatOfTheReplicasTier(t *testing.T) {
	const limit = 1 << 20
	limits := jetstream.AccountLimits{MaxStore: limit}
	account := &jetstream.AccountInfo{Tiers: map[string]jetstream.Tier{
		"R1": {Limits: limits, Store: limit - leastRoom + 1},
		"R3": {Limits: limits, Store: 3 * (limit - leastRoom)},
	}}
	for replicas, want := range map[int]struct{ allowed, full bool }{1: {true, true}, 3: {true, false}, 5: {}} {
		if got, allowed := AllowanceOf(account, replicas); allowed != want.allowed || got.Full() != want.full {
			t.Errorf("%d replicas: allowed %t, full %t", replicas, allowed, got.Full())
		}
	}
}
