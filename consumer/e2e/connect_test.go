package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
)

func TestNATSWithMutualTLSAndAPassword(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // only for its certificate for 127.0.0.1
	donor.Close()
	pair := donor.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	cert := save("CERTIFICATE", pair.Certificate[0])
	nats := stacktest.NATS(t, func(o *server.Options) {
		o.Username, o.Password = "reaper", "right-secret"
		o.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS12}
	})
	good := config.NATS{URL: nats.URL(), User: "reaper", Password: "right-secret", TLS: config.TLS{CA: cert, Cert: cert, Key: save("PRIVATE KEY", key)}}
	nc, err := consumer.Connect(good)
	if err != nil {
		t.Fatal(err)
	}
	nc.Close()
	for name, spoil := range map[string]func(*config.NATS){
		"wrong password": func(c *config.NATS) { c.Password = "wrong-secret" },
		"unknown CA":     func(c *config.NATS) { c.TLS.CA = "" },
		"no certificate": func(c *config.NATS) { c.TLS.Cert = "" },
	} {
		cfg := good
		spoil(&cfg)
		if _, err := consumer.Connect(cfg); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
