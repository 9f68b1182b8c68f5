package stream

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// leastRoom is the free space below which a stream or an account counts as full. Neither fills to the last byte.
const leastRoom = 4096

func nearLimit(used uint64, limit int64) bool {
	return limit > 0 && int64(used) > limit-min(leastRoom, limit/10)
}

// Full reports whether a stream refuses new messages for lack of room.
func Full(info *jetstream.StreamInfo) bool {
	cfg, state := info.Config, info.State
	atMaxMsgs := cfg.MaxMsgs > 0 && int64(state.Msgs) >= cfg.MaxMsgs
	return cfg.Discard == jetstream.DiscardNew && (atMaxMsgs || nearLimit(state.Bytes, cfg.MaxBytes))
}

// Allowance is an account's limits, and its use of them, for streams with some number of replicas.
type Allowance struct {
	jetstream.Tier
	// Copies is how many times a stream's bytes count against Limits.MaxStore.
	Copies int64
}

// AllowanceOf reports false if the account has tiers, and none for this number of replicas.
func AllowanceOf(account *jetstream.AccountInfo, replicas int) (Allowance, bool) {
	if len(account.Tiers) == 0 {
		return Allowance{Tier: account.Tier, Copies: int64(replicas)}, true
	}
	tier, ok := account.Tiers[fmt.Sprint("R", replicas)]
	// A tier's limit is for one replica, but its use is that of all.
	tier.Store /= uint64(replicas)
	return Allowance{Tier: tier, Copies: 1}, ok
}

// Full reports whether the account's storage is used up.
func (a Allowance) Full() bool { return nearLimit(a.Store, a.Limits.MaxStore) }

// WriteCheck finds out whether NATS would refuse Reaper's writes, while there is nothing to write.
type WriteCheck struct {
	Binding *Binding
	// Permissions are asked about until they suffice. One that is taken away later shows when a write fails.
	permitted, seesAccount bool
}

// Refusal returns why NATS would refuse, or "". The text has only names of subjects and streams.
func (c *WriteCheck) Refusal(ctx context.Context) (string, error) {
	b := c.Binding
	if !c.permitted {
		for _, subject := range []string{b.Names.CommitSubject, b.Names.WorkSubject} {
			if denied, err := Denied(ctx, b.js, subject); err != nil {
				return "", err
			} else if denied {
				return "NATS does not let this user publish to " + subject, nil
			}
		}
		blind, err := Denied(ctx, b.js, API(b.js, "INFO"))
		if err != nil {
			return "", err
		}
		c.permitted, c.seesAccount = true, !blind
	}
	for _, name := range append(b.Streams(), b.Names.Receipts) {
		if info, err := b.Info(ctx, name); err != nil {
			return "", err
		} else if Full(info) {
			return "stream " + name + " is full", nil
		}
	}
	if !c.seesAccount {
		return "", nil
	}
	account, err := b.js.AccountInfo(ctx)
	if err != nil {
		return "", err
	}
	if allowance, _ := AllowanceOf(account, b.cfg.Replicas); allowance.Full() {
		return "the NATS account's storage is full", nil
	}
	return "", nil
}
