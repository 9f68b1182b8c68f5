package events

import "strings"

// ReceiptStream returns the name of the stream that holds a deployment's receipts.
// The argument is the service's nats.deployment, and is empty if it has none.
func ReceiptStream(deployment string) string {
	if deployment == "" {
		return "REAPER_DONE"
	}
	return strings.ToUpper(deployment) + "_REAPER_DONE"
}

// ReceiptSubject returns the subject on which a deployment publishes one type of receipt,
// or with ">" all of them. The body is the same in every deployment, and [DecodeReceipt] reads it.
func ReceiptSubject(deployment, receiptType string) string {
	return WithPrefix(deployment, ReceiptPrefix+receiptType)
}
