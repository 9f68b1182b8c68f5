package ledger

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reaper/reaper/store"
)

func TestSplitPutsSmallItemsFirstAndBoundsTheLargeOnes(t *testing.T) {
	sizes := map[store.Ref]int{
		{Name: "H"}: 3 * maxBatchBytes,
		{Name: "A"}: maxBatchBytes / 2,
		{Name: "B"}: maxBatchBytes / 2,
		{Name: "C"}: maxBatchBytes/2 + 1,
	}
	// Each letter of an element is an item that it needs.
	refsOf := func(element string) (refs []store.Ref) {
		for _, name := range element {
			refs = append(refs, store.Ref{Name: string(name)})
		}
		return refs
	}
	for batch, want := range map[string]string{
		"":           "[]",
		"a b":        "[[a b]]",
		"H a H b":    "[[a b] [H H]]",
		"A B":        "[[A B]]",
		"A C":        "[[A] [C]]",
		"H A aH C A": "[[H aH] [A A] [C]]",
	} {
		if got := fmt.Sprint(splitBySize(strings.Fields(batch), refsOf, sizes)); got != want {
			t.Errorf("%q: got %s, want %s", batch, got, want)
		}
	}
}
