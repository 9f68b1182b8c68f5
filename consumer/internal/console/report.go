package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/handlers"
	"github.com/reaper/reaper/store"
)

const (
	day           = 24 * time.Hour
	maxReportDays = 3650
)

type reportPage struct {
	consumer.Report
	// Days and Limit are the parameters days and within.
	Days  int
	Limit string
	// Shown is this page of the tenants.
	Shown []store.Account
	// Late has the first of the deletions that are over the limit.
	Late               []store.LateDeletion
	Measured, Declared chart
	Pager              pager
}

func (c *console) report(r *http.Request) (http.Handler, error) {
	offset, err := offsetOf(r)
	if err != nil {
		return nil, err
	}
	p := reportPage{Limit: r.FormValue("within")}
	p.Days, err = strconv.Atoi(cmp.Or(r.FormValue("days"), "30"))
	if err != nil || p.Days < 1 || p.Days > maxReportDays {
		return nil, badRequest("`days` must be a number from 1 to " + strconv.Itoa(maxReportDays))
	}
	within, err := events.ParseDuration(cmp.Or(p.Limit, "0s"))
	if err != nil || within <= 0 && p.Limit != "" {
		return nil, badRequest("`within` must be a duration such as `30d`")
	}

	since := time.Now().UTC().Truncate(day).AddDate(0, 0, 1-p.Days)
	p.Report, err = c.reports.Report(r.Context(), store.Period{Tenant: r.FormValue("tenant"), Since: since}, within)
	if err != nil {
		return nil, err
	}
	reclaimed, err := c.reports.Reclaimed(r.Context(), p.Period)
	if err != nil {
		return nil, err
	}
	for late, err := range c.reports.Late(r.Context(), p.Report) {
		if err != nil {
			return nil, err
		}
		p.Late = late[:min(len(late), perPage)]
		break
	}
	p.Measured, p.Declared = reclaimedCharts(reclaimed, since, p.Days)
	rest := p.Tenants[min(offset, len(p.Tenants)):]
	p.Shown, p.Pager = rest[:min(perPage, len(rest))], numberedPages(r, offset, int64(len(p.Tenants)))
	return page[reportPage]{template: "report", Title: "Report", Data: p}, nil
}

// TenantLink leads to the same report for one tenant.
func (p reportPage) TenantLink(tenant string) string {
	return address("/report", url.Values{"tenant": {tenant}, "days": {strconv.Itoa(p.Days)}, "within": {p.Limit}})
}

// Steps are the commands that give this report, and the rows behind it.
func (p reportPage) Steps() []handlers.Step {
	period := []string{"--since", when(p.Since)}
	if p.Tenant != "" {
		period = append(period, "--tenant", p.Tenant)
	}
	report := append([]string{"report"}, period...)
	if p.Limit != "" {
		report = append(report, "--within", p.Limit)
	}
	return []handlers.Step{
		{Text: "The same report, whole", Command: handlers.Command{Args: report}},
		{Text: "Each deletion and purge", Command: handlers.Command{Args: append([]string{"audit"}, period...)}},
	}
}
