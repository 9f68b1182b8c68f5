package blob

import "context"

type tenantKey struct{}

// ForTenant marks the requests made under a context as one tenant's, so that
// those of a tenant that hang do not take the bucket's slots from the others.
func ForTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

// tenantOf is "" for requests that are no tenant's.
func tenantOf(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}
