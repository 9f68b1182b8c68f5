package ledger

import (
	"fmt"
	"slices"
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

func TestHalvingKeepsAnItemsEventsTogetherAndInOrder(t *testing.T) {
	const items = 100
	refsOf := func(event int) []store.Ref { return []store.Ref{{Name: fmt.Sprint(event % items)}} }
	events := make([]int, 3*items)
	for i := range events {
		events[i] = i
	}
	halves := halve(events, refsOf)
	if len(halves[0])+len(halves[1]) != len(events) {
		t.Fatalf("the halves have %d and %d of %d events", len(halves[0]), len(halves[1]), len(events))
	}
	for _, half := range halves {
		if len(half) < items || !slices.IsSorted(half) {
			t.Errorf("a half is too small or out of order: %v", half)
		}
		for _, event := range half {
			if !slices.Contains(half, (event+items)%len(events)) {
				t.Errorf("event %d was parted from the next of its item", event)
			}
		}
	}
}
