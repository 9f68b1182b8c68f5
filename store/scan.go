package store

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"time"
)

// scanAll is all for the rows that are read for every file, where reflection would cost too much.
func scanAll[T any](
	ctx context.Context, r Reader, scan func(*sql.Rows) (T, error), query string, args ...any,
) ([]T, error) {
	rows, err := r.q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var scanned []T
	for rows.Next() {
		row, err := scan(rows)
		if err != nil {
			return nil, err
		}
		scanned = append(scanned, row)
	}
	return scanned, rows.Err()
}

// timeOrZero reads NULL as the zero time.
type timeOrZero time.Time

// Scan is part of sql.Scanner.
func (t *timeOrZero) Scan(src any) error {
	at, ok := src.(time.Time)
	if !ok && src != nil {
		return fmt.Errorf("expected a time, got %T", src)
	}
	*t = timeOrZero(at)
	return nil
}

// nameList reads what namesColumn writes.
type nameList []int64

// Scan is part of sql.Scanner.
func (l *nameList) Scan(src any) error {
	text, ok := src.([]byte)
	if !ok && src != nil {
		return fmt.Errorf("expected an array, got %T", src)
	}
	*l = nil
	text = bytes.Trim(text, "{}")
	if len(text) == 0 {
		return nil
	}
	*l = make(nameList, 0, bytes.Count(text, []byte(","))+1)
	for digits := range bytes.SplitSeq(text, []byte(",")) {
		name, err := strconv.ParseInt(string(digits), 10, 64)
		if err != nil {
			return err
		}
		*l = append(*l, name)
	}
	return nil
}
