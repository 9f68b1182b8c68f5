package main

import "fmt"

// The same workloads, run by the released program.
var (
	releasedCeiling   = &side{name: "released, instant store", run: onImitation(setup{released: true}, 0)}
	releasedUnique    = &side{name: "released, unique_keys", run: onMinIO(setup{released: true}, 1)}
	releasedRewritten = &side{name: "released, rewritten check", run: onMinIO(setup{released: true, checkWrites: true}, 1)}
)

func releasedRows(_ options, r results) []row {
	now := r.medianBy(ceiling, sample.ownCPU)
	then := r.medianBy(releasedCeiling, sample.ownCPU)
	return []row{
		r.speed("Beside the released program, against a store that answers at once †", ceiling, releasedCeiling),
		{
			measure: "CPU for a file, Reaper's and Postgres's, beside the released program †",
			result:  fmt.Sprintf("%.2f×", now.ownCPU().Seconds()/then.ownCPU().Seconds()),
			detail:  fmt.Sprintf("%.2f s beside %.2f s", now.ownCPU().Seconds(), then.ownCPU().Seconds()),
		},
	}
}

func releasedMinIORows(_ options, r results) []row {
	return []row{
		r.speed("Beside the released program, with `unique_keys`", unique, releasedUnique),
		r.speed("Beside the released program, with the `rewritten` check", rewritten, releasedRewritten),
	}
}
