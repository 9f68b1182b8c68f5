package console

import "net/http"

// problem is a page that says why there is no answer, and the way out.
type problem struct {
	Status        int
	Title, Advice string
}

var (
	needsToken = problem{http.StatusUnauthorized, "The console needs its token",
		"Give the value of `http.token` as the password, with any user name, or send it as `Authorization: Bearer`."}
	notLoopback = problem{http.StatusForbidden, "The console is off",
		"Reaper listens beyond loopback and has no token. Set `http.token` (`REAPER_HTTP_TOKEN`) and restart it. " +
			"The service and its health routes work as usual."}
	foreignHost = problem{http.StatusForbidden, "The console does not answer to this name",
		"Without a token it answers only to `localhost` and loopback addresses. Use one of those, " +
			"or set `http.token` (`REAPER_HTTP_TOKEN`)."}
	notFound = problem{http.StatusNotFound, "There is no such page",
		"Search for a file, a key or a tenant, or go to the overview."}
	readOnly = problem{http.StatusMethodNotAllowed, "The console is read-only",
		"It answers only GET and HEAD. Changes are made with the `reaper` command."}
	noDatabase = problem{http.StatusServiceUnavailable, "The database cannot be read",
		"Postgres is unreachable or refused the query; Reaper's log says which. " +
			"Check `database.url` with `reaper doctor`, then reload this page."}
	noSchema = problem{http.StatusServiceUnavailable, "Reaper's schema is missing",
		"The service creates it as it starts, so reload in a moment. If this stays, " +
			"run `reaper migrate` to see why it cannot."}
	exportBusy = problem{http.StatusServiceUnavailable, "Another export is running",
		"The console makes one at a time. Try again when it has ended, or use `reaper list`."}
	tooSlow = problem{http.StatusServiceUnavailable, "No answer in time",
		"The console is busy, or the database or storage is slow. Reload in a moment, " +
			"or use `reaper status` and `reaper explain`, which can take longer."}
)

func badRequest(cause string) problem {
	return problem{http.StatusBadRequest, "This cannot be looked up", "The address is not valid: " + cause + "."}
}

func (p problem) Error() string { return p.Title }

// Refused reports that the reader may see no other page, so this one links to none.
func (p problem) Refused() bool {
	return p.Status == http.StatusUnauthorized || p.Status == http.StatusForbidden
}

func (p problem) html() string {
	return page[problem]{template: "problem", Title: p.Title, Bare: p.Refused(), Data: p}.html()
}

func (p problem) ServeHTTP(w http.ResponseWriter, _ *http.Request) { send(w, p.Status, p.html()) }
