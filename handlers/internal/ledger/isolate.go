package ledger

import "github.com/reaper/reaper/store"

// Isolate tries a batch, and if Postgres refuses its data, each half in turn,
// so that one bad row never holds up the rest. alone gets each row that fails by itself.
func Isolate[T any](batch []T, try func([]T) error, alone func(T, error) error) error {
	if len(batch) == 0 {
		return nil
	}
	err := try(batch)
	switch {
	case !store.Refused(err):
		return err
	case len(batch) == 1:
		return alone(batch[0], err)
	}
	if err := Isolate(batch[:len(batch)/2], try, alone); err != nil {
		return err
	}
	return Isolate(batch[len(batch)/2:], try, alone)
}
