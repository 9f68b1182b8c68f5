package store

import (
	"context"
	"slices"
)

// FileKeys is a file and the distinct keys that events have given as its own.
type FileKeys struct {
	Tenant string
	FileID string
	Keys   []Place
}

// FilesWithSeveralKeys looks at the files among the first and the last sample items, so its cost does
// not grow with the table. It returns those that have several keys, and how many files it looked at.
func (r Reader) FilesWithSeveralKeys(ctx context.Context, sample int) (several []FileKeys, looked int, err error) {
	// maxBytes leaves out the records that would not fit in memory together.
	const maxBytes = 16 << 10
	files, err := r.items(ctx, `SELECT `+itemColumns+` FROM reaper.items i
		WHERE id = ANY (ARRAY((SELECT id FROM reaper.items ORDER BY id LIMIT $1)
			UNION (SELECT id FROM reaper.items ORDER BY id DESC LIMIT $1)))
		  AND kind = 'file' AND coalesce(large_bytes, 0) <= $2
		ORDER BY id`, sample, maxBytes)
	for _, file := range files {
		if keys := file.Record.primaryKeys(); len(keys) > 1 {
			several = append(several, FileKeys{Tenant: file.Tenant, FileID: file.Name, Keys: keys})
		}
	}
	return several, len(files), err
}

func (r *Record) primaryKeys() []Place {
	var keys []Place
	for _, f := range r.Facts {
		for _, a := range f.Artifacts {
			if a.Role == Primary && !slices.Contains(keys, a.Place) {
				keys = append(keys, a.Place)
			}
		}
	}
	return keys
}
