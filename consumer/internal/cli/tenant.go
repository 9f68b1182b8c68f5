package cli

import (
	"errors"
	"fmt"

	"github.com/reaper/reaper/events"
)

// oneTenant returns the tenant of a command that acts on one. Where no namespace has
// {tenant} it may be left out, and is then that of the events that name none.
func (a *app) oneTenant(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	layout := a.cfg.Layout()
	if len(layout) == 0 {
		return "", misuse(errors.New("give --tenant, or configure the buckets if their namespaces have no {tenant}"))
	}
	for _, b := range layout {
		if !b.Shared() {
			return "", misuse(fmt.Errorf("give --tenant, as bucket %s has the namespace %q", b.Name, b.Namespace))
		}
	}
	return events.DefaultTenant, nil
}

const oneTenantUsage = "the tenant; may be left out where no namespace has {tenant}"
