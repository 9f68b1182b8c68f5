package telemetry

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// flushTime is how long a shutdown waits for the collector.
const flushTime = 3 * time.Second

// newTracer returns nil unless the environment names a collector.
func newTracer(log zerolog.Logger) (*tracer, error) {
	endpoint := cmp.Or(env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), env("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if endpoint == "" || strings.EqualFold(env("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	// The exporter would fall back to an address that nobody asked for.
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT or OTEL_EXPORTER_OTLP_ENDPOINT is not a URL such " +
			"as http://collector:4318")
	}
	// The SDK takes these two only for the whole process. Without them it prints to standard error.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn().Str("error", withoutSecrets(err)).
			Msg("tracing failed, and spans may be lost; check the collector and the OTEL_ variables")
	}))
	warn := func(_, text string) { log.Warn().Str("error", text).Msg("tracing is set up wrongly") }
	otel.SetLogger(funcr.New(warn, funcr.Options{}))

	ctx := context.Background()
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "reaper"),
			attribute.String("service.version", Version())), resource.WithFromEnv())
	if err != nil {
		return nil, errors.New("OTEL_RESOURCE_ATTRIBUTES is not a list such as name=value,name=value")
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	// The batcher drops spans once its queue is full, so a purge never waits for the collector.
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(exporter))
	return &tracer{provider: provider, spans: provider.Tracer("github.com/reaper/reaper")}, nil
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (t *tracer) close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

var (
	urlPath      = regexp.MustCompile(`(https?://[^/\s"]+)[^\s"]*`)
	responseBody = regexp.MustCompile(`(?s)[ (:]*body: .*`)
)

// withoutSecrets drops the endpoint's path, which can hold a token, and the collector's answer, which can quote one.
func withoutSecrets(err error) string {
	return urlPath.ReplaceAllString(responseBody.ReplaceAllString(err.Error(), ""), "$1")
}
