// Package stream holds all that knows JetStream's ways: the names of streams and
// consumers, binding to them, fetching and publishing, the marks and commit tokens
// that show a history gap, positions, and scans.
//
// It runs no loop and acks nothing. Of the project it may import config, events,
// store, and the types of handlers.
package stream
