package store

import "context"

// LettersBack returns the After of the page of unresolved dead letters that ends with the id after.
func (r Reader) LettersBack(ctx context.Context, after int64, pageSize int) (int64, error) {
	return one[int64](ctx, r, `SELECT coalesce((SELECT id FROM reaper.dead_letters
		WHERE resolution = '' AND id <= $1 ORDER BY id DESC OFFSET $2 LIMIT 1), 0)`, after, pageSize)
}

// HoldFilter chooses standing holds. A zero field matches all.
type HoldFilter struct {
	Tenant, ID    string
	Offset, Limit int
}

// HoldPage is some of Total holds.
type HoldPage struct {
	Holds []Hold
	Total int64
}

// HoldPage lists standing holds by tenant and id.
func (r Reader) HoldPage(ctx context.Context, f HoldFilter) (page HoldPage, err error) {
	const matching = ` FROM reaper.holds WHERE ($1 = '' OR tenant_id = $1) AND ($2 = '' OR hold_id = $2)`
	page.Total, err = one[int64](ctx, r, `SELECT count(*)`+matching, f.Tenant, f.ID)
	if err != nil {
		return page, err
	}
	page.Holds, err = all[Hold](ctx, r, `SELECT *`+matching+`
		ORDER BY tenant_id, hold_id, project_id, file_id OFFSET $3 LIMIT nullif($4::bigint, 0)`,
		f.Tenant, f.ID, f.Offset, f.Limit)
	return page, err
}
