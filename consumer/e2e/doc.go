// Package e2e tests the whole service against real Postgres, JetStream and
// MinIO. It holds only tests, and each starts the servers that it uses.
package e2e
