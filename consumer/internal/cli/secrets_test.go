package cli

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
)

const ownStoreSettings = `
buckets:
  - name: archive
    s3: {endpoint: %[1]q, access_key_env: OWN_KEY, secret_key_env: OWN_SECRET, session_token_env: OWN_TOKEN}
    cdn: {provider: cloudflare, base_url: "https://cdn.example.com/", endpoint: %[1]q, zone_id: z, token_env: CDN_TOKEN,
      cors_origins: ["https://app.example.com"]}
`

func TestSecretsOfStoresAndEmbeddedNATSAreShownNowhere(t *testing.T) {
	t.Parallel()
	// The server stands for both the store and the CDN. It refuses everything, and repeats the secrets.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization, token := r.Header.Get("Authorization"), r.Header.Get("X-Amz-Security-Token")
		if strings.HasSuffix(r.URL.Path, "/purge_cache") {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"errors":[{"code":1,"message":%q}]}`, authorization)
			return
		}
		if !strings.Contains(authorization, "Credential=own-key/") || token != "hunter2-token" {
			t.Errorf("the store got %q with the token %q", authorization, token)
		}
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>InvalidToken</Code><Message>%s hunter2-secret</Message></Error>", token)
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "reaper.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, ownStoreSettings, server.URL), 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	sh := shell{"REAPER_CONFIG=" + path, "REAPER_DATABASE_URL=" + stacktest.Database(t),
		"REAPER_HTTP_LISTEN=127.0.0.1:0", "REAPER_LOG_LEVEL=debug", "REAPER_NATS_URL=nats://" + free.Addr().String(),
		"REAPER_NATS_EMBEDDED_DIR=" + t.TempDir(), "REAPER_NATS_TOKEN=hunter2-nats",
		"OWN_KEY=own-key", "OWN_SECRET=hunter2-secret\r", "OWN_TOKEN=hunter2-token", "CDN_TOKEN=hunter2-cdn"}

	p := sh.start(t, "run")
	address := p.awaitLog(t, `"listen":"(.+?)"`)[1]
	stacktest.Eventually(t, "the embedded server takes an event", func() bool {
		const event = `{"tenant_id":"t1","file_id":"a","key":"t1/a","grace":"0s"}`
		return sh.run(t, event, "publish file.deleted").code == 0
	})
	p.awaitLog(t, "InvalidToken")
	p.awaitLog(t, "is refused: Cloudflare")
	shown := map[string]string{}
	for _, command := range []string{"doctor", "explain --tenant t1 --file a --verify", "status"} {
		ran := sh.start(t, strings.Fields(command)...)
		ran.wait()
		shown[command] = ran.output("stdout") + ran.output("stderr")
	}
	for _, page := range []string{"/", "/explain?tenant=t1&file=a", "/readyz", "/metrics"} {
		response, err := http.Get("http://" + address + page)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		must(t, err)
		shown[page] = string(body)
	}
	wrong := append(sh, "REAPER_NATS_TOKEN=hunter2-wrong").start(t, "doctor")
	wrong.wait()
	shown["doctor with a wrong token"] = wrong.output("stdout") + wrong.output("stderr")
	shown["the log"] = p.output("stderr")
	for _, where := range []string{"doctor", "explain --tenant t1 --file a --verify", "/explain?tenant=t1&file=a"} {
		if !strings.Contains(shown[where], "InvalidToken") {
			t.Errorf("%s does not show the store's refusal: %s", where, shown[where])
		}
	}
	for where, text := range shown {
		if strings.Contains(text, "hunter2") {
			t.Errorf("%s shows a secret: %s", where, text)
		}
	}
}
