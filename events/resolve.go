package events

import (
	"slices"
	"strings"
)

// Resolve applies [Validate] and the rules for buckets, namespaces and
// prefixes. It returns a copy of the event that leaves nothing implied: it has
// a tenant, a bucket if it names a key or an artifact, a bucket on every
// artifact, and a final "/" on every prefix. The event's own bucket stays empty
// only if there are several and each artifact names its own.
//
// Its error is a [*FieldError].
func (l Layout) Resolve(e Event) (Event, error) {
	if err := Validate(e); err != nil {
		return nil, err
	}
	r := resolver{layout: l}
	if failed, ok := e.(TranscodeFailed); ok {
		r.attemptInPrefix = failed.StartedAt.IsZero()
	}
	e = e.visit(&r)
	if r.err != nil {
		return nil, r.err
	}
	return e, nil
}

// resolver relies on each event visiting its tenant first, and its bucket
// before its keys.
type resolver struct {
	firstError
	passOver
	layout Layout
	// attemptInPrefix is set when nothing but its name can tell this attempt's
	// folder from one that other attempts also write to.
	attemptInPrefix bool

	tenant string
	// home is filled in only on an event that turns out to name an object.
	home *string
}

func (r *resolver) meta(m *Meta) {
	if m.TenantID == "" {
		if i := slices.IndexFunc(r.layout, func(b Bucket) bool { return !b.Shared() }); i >= 0 {
			b := r.layout[i]
			r.fail(refuse("tenant_id", "is missing, and is needed because bucket %s has the namespace %q",
				b.Name, b.Namespace).because(b.setting("namespace")))
		}
		m.TenantID = DefaultTenant
	}
	r.tenant = m.TenantID
}

func (r *resolver) bucket(value *string) {
	r.home = value
	if *value != "" {
		_, err := r.find(*value)
		r.fail(err)
	}
}

// homeName returns the event's bucket, which may be left out if there is one.
func (r *resolver) homeName() string {
	if *r.home == "" && len(r.layout) == 1 {
		*r.home = r.layout[0].Name
	}
	return *r.home
}

func (r *resolver) find(name string) (Bucket, *FieldError) {
	if b, ok := r.layout.Find(name); ok {
		return b, nil
	}
	names := make([]string, len(r.layout))
	for i, b := range r.layout {
		names[i] = b.Name
	}
	if name == "" {
		return Bucket{}, refuse("bucket", "is missing; name one of %q", names).because("buckets")
	}
	return Bucket{}, refuse("bucket", "%s is not configured; the buckets are %q", quote(name), names).because("buckets")
}

func (r *resolver) key(name string, value *string, _ presence) {
	if *value == "" {
		return
	}
	b, err := r.find(r.homeName())
	if err == nil {
		_, err = r.below(b, name, *value)
	}
	r.fail(err)
}

func (r *resolver) below(b Bucket, field, key string) (string, *FieldError) {
	rest, err := b.below(r.tenant, key)
	if err != nil {
		return "", &FieldError{Field: field, Cause: err.Error(), Setting: b.setting("namespace")}
	}
	return rest, nil
}

func (r *resolver) artifacts(name string, value *[]Artifact, _ presence, o owners) {
	*value = slices.Clone(*value)
	for i := range *value {
		if err := r.artifact(&(*value)[i], o); err != nil {
			r.fail(err.inside(name, i))
			return
		}
	}
}

func (r *resolver) artifact(a *Artifact, o owners) *FieldError {
	if home := r.homeName(); a.Bucket == "" {
		a.Bucket = home
	}
	b, err := r.find(a.Bucket)
	if err != nil {
		return err
	}
	if a.Key != "" {
		_, err = r.below(b, "key", a.Key)
		return err
	}
	a.Prefix = asFolder(a.Prefix)
	return r.prefix(b, a.Prefix, o)
}

// prefix keeps an empty variable upstream from naming a whole tree.
func (r *resolver) prefix(b Bucket, prefix string, o owners) *FieldError {
	rest, err := r.below(b, "prefix", prefix)
	if err != nil {
		return err
	}
	if rest == "" {
		return refuse("prefix", "%s is the whole namespace in bucket %s; name a folder inside it",
			quote(prefix), b.Name).because(b.setting("namespace"))
	}
	names := []string{o.fileID, o.attemptID, o.stated, lastSegment(o.key)}
	if !b.AnyPrefix && !slices.ContainsFunc(names, func(name string) bool { return hasSegment(rest, name) }) {
		return refuse("prefix", "%s does not name its owner; one of its segments below the namespace must be %s",
			quote(prefix), alternatives(names)).because(b.setting("any_prefix"))
	}
	if r.attemptInPrefix && !namesAttempt(rest, o) {
		r.fail(refuse("started_at", "is missing, and is needed because the prefix %s does not name the attempt %s, "+
			"so it may hold the outputs of others", quote(prefix), quote(o.attemptID)))
	}
	return nil
}

func alternatives(names []string) string {
	var quoted []string
	for _, name := range names {
		if name != "" {
			quoted = append(quoted, quote(name))
		}
	}
	return strings.Join(quoted, " or ")
}

// namesAttempt does not let one segment stand for both ids: for attempt 1 of
// file 1, "hls/1/" may well be the folder of every attempt.
func namesAttempt(folder string, o owners) bool {
	if o.attemptID == o.fileID {
		_, folder, _ = strings.Cut("/"+folder, "/"+o.fileID+"/")
	}
	return hasSegment(folder, o.attemptID)
}
