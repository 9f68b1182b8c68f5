package console

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/reaper/reaper/handlers"
)

var (
	//go:embed templates
	files embed.FS
	//go:embed style.css
	style string
)

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"style":       func() template.CSS { return template.CSS(style) },
	"number":      humanize.Comma,
	"size":        size,
	"when":        when,
	"relative":    relative,
	"spans":       spans,
	"words":       words,
	"meaning":     meaning,
	"verdict":     verdictWord,
	"link":        link,
	"linkTo":      linkTo,
	"itemLink":    itemLink,
	"projectLink": projectLink,
	"matchLink":   matchLink,
	"holdsLink":   holdsLink,
	"release":     releaseCommand,
	"waitingLink": waitingLink,
	"heldLink":    heldLink,
	"exactValue":  exactValue,
	"runs":        runs,
	"remedy":      handlers.Remedy,
	"blocksAll":   handlers.BlocksEveryTenant,
}).ParseFS(files, "templates/*.html"))

// styleHash lets the page's own style sheet, and no other, through the Content-Security-Policy.
func styleHash() string {
	sum := sha256.Sum256([]byte(style))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// page is one template with its data.
type page[T any] struct {
	template string
	Title    string
	// Query fills the search box.
	Query string
	// Bare leaves out the links and the search box.
	Bare bool
	Data T
}

// Is tells the navigation which page this is.
func (p page[T]) Is(template string) bool { return p.template == template }

func (p page[T]) ServeHTTP(w http.ResponseWriter, _ *http.Request) { send(w, http.StatusOK, p.html()) }

func (p page[T]) html() string {
	var out strings.Builder
	if err := templates.ExecuteTemplate(&out, p.template+".html", p); err != nil {
		panic(err) // Only a mistake in a template leads here.
	}
	return spellOut(out.String())
}

func send(w http.ResponseWriter, status int, html string) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, html) // The reader may have left.
}
