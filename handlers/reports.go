package handlers

import (
	"context"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers/internal/report"
	"github.com/reaper/reaper/store"
)

// The types of the reports, which package report describes.
type (
	Question    = report.Question
	Explanation = report.Explanation
	Verdict     = report.Verdict
	Story       = report.Story
	Moment      = report.Moment
	Origin      = report.Origin
	Fate        = report.Fate
	Stored      = report.Stored
	Whole       = report.Whole
	Holding     = report.Holding
	Step        = report.Step
	Command     = report.Command
	Match       = report.Match
	Matches     = report.Matches
	Problem     = report.Problem
	TooLate     = report.TooLate
	Activity    = report.Activity
)

// The verdicts of an explanation.
const (
	Unknown    = report.Unknown
	Active     = report.Active
	Waiting    = report.Waiting
	Remains    = report.Remains
	Unverified = report.Unverified
	Gone       = report.Gone
)

// ErrQuestion marks a question that cannot be asked as it stands.
var ErrQuestion = report.ErrQuestion

// PurgeReceipts are the receipts, and audit actions, of finished cleanups.
var PurgeReceipts = report.PurgeReceipts

// Actions lists what the audit log's column action can hold.
func Actions() []string { return report.Actions() }

// Explain answers whether something is really gone, and if not, why not. It changes nothing.
func (h *Handlers) Explain(ctx context.Context, q Question) (Explanation, error) {
	return h.reporter.Explain(ctx, q)
}

// Search returns the questions that a text may mean.
func (h *Handlers) Search(ctx context.Context, text string) ([]Question, error) {
	return h.reporter.Search(ctx, text)
}

// Find returns one page of the things that a text may mean, holds included, and their total.
func (h *Handlers) Find(ctx context.Context, text string, offset, limit int) (Matches, error) {
	return h.reporter.Find(ctx, text, offset, limit)
}

// Activity counts what was purged in the last days, and what falls due in as many to come.
func (h *Handlers) Activity(ctx context.Context, days int) (Activity, error) {
	return h.reporter.Activity(ctx, days)
}

// VerifySnapshot asks storage for every object that the snapshot can name, and returns how many it checked.
func (h *Handlers) VerifySnapshot(ctx context.Context, s store.Snapshot, scope store.Scope, found func(Problem)) (int, error) {
	return h.reporter.VerifySnapshot(ctx, s, scope, found)
}

// Undoable returns how many items an undo takes back, and calls tooLate for each that it cannot.
func (h *Handlers) Undoable(ctx context.Context, undo events.DeletionsUndone, tooLate func(TooLate)) (int, error) {
	return h.reporter.Undoable(ctx, undo, tooLate)
}
