package report

import (
	"context"
	"slices"

	"github.com/reaper/reaper/handlers/internal/ledger"
	"github.com/reaper/reaper/handlers/internal/state"
	"github.com/reaper/reaper/store"
)

// undoneOutputs are the outputs of a transcode whose failure was undone. They stay in storage, and no plan has them.
func undoneOutputs(kind store.Kind, st state.State) []store.Artifact {
	if kind != store.Transcode || st.Status != store.Active {
		return nil
	}
	var outputs []store.Artifact
	for _, d := range st.Lives[len(st.Lives)-1].Deletions {
		outputs = append(outputs, d.Artifacts...)
	}
	return outputs
}

// addUndoneTranscodes withdraws a scope's verdict of gone if such outputs are left, as the census does not count them.
func (r *Reporter) addUndoneTranscodes(ctx context.Context, x *Explanation) error {
	c, err := r.cleaningOf(ctx, x.Tenant)
	if err != nil {
		return err
	}
	var left []*store.Item
	room := max(1, maxNotGone-len(x.Whole.NotGone))
	err = r.eachUndoneTranscode(ctx, x.scope(), func(items []*store.Item, states []state.State) error {
		for i, item := range items {
			if len(left) < room && !c.tookAll(item, undoneOutputs(item.Kind, states[i])) {
				left = append(left, item)
			}
		}
		return nil
	})
	if err != nil || len(left) == 0 {
		return err
	}
	stories, err := r.stories(ctx, x, left)
	x.Whole.NotGone = append(x.Whole.NotGone, stories...)
	x.Verdict = Remains
	x.Summary = "Not entirely gone. The failure of a transcode was undone, so its outputs are not deleted."
	return err
}

// eachUndoneTranscode visits those of a tenant, or of a project's files.
// Their rows name neither a file nor a project, so it reads all the tenant's failed transcodes.
func (r *Reporter) eachUndoneTranscode(ctx context.Context, scope store.Scope, visit ledger.Visitor) error {
	visitUndone := func(items []*store.Item, states []state.State) error {
		for i, item := range items {
			if len(undoneOutputs(item.Kind, states[i])) == 0 {
				continue
			}
			inScope, err := r.hasFile(ctx, scope, item.Record.Facts[0].FileID)
			if err == nil && inScope {
				err = visit(items[i:i+1], states[i:i+1])
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	// Members come in the order of their kind, so the transcodes are one run.
	after := store.Ref{Kind: store.Transcode}
	for {
		page, last, err := ledger.NextMembers(ctx, r.DB, store.Scope{Tenant: scope.Tenant}, after)
		if err != nil {
			return err
		}
		refs := slices.DeleteFunc(page, func(ref store.Ref) bool { return ref.Kind != store.Transcode })
		if len(refs) == 0 {
			return nil
		}
		after = refs[len(refs)-1]
		if err := ledger.EachOf(ctx, r.DB, refs, visitUndone); err != nil || last {
			return err
		}
	}
}

// hasFile reports whether one of a tenant's files lies in a scope of that tenant.
func (r *Reporter) hasFile(ctx context.Context, scope store.Scope, fileID string) (bool, error) {
	if scope.ProjectID == "" {
		return true, nil
	}
	files, err := r.DB.Items(ctx, []store.Ref{{Tenant: scope.Tenant, Kind: store.File, Name: fileID}})
	return len(files) > 0 && files[0].ProjectID == scope.ProjectID, err
}
