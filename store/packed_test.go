package store

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/events"
)

// fill sets each field with the given chance, by reflection, so that it finds a field that packed.go lacks.
func fill(t *testing.T, random *rand.Rand, chance float64, v reflect.Value) {
	if v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]() {
		for _, field := range v.Fields() {
			fill(t, random, chance, field)
		}
		return
	}
	if random.Float64() >= chance || v.Type() == reflect.TypeFor[Purges]() {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		v.Set(reflect.ValueOf(time.Unix(random.Int64N(3e11)-6e10, random.Int64N(1e9)).UTC()))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(random.Uint64()) >> random.IntN(64))
	case reflect.String:
		parts := []string{"primary", "file.deleted", ":", "t1/", "é", "\x00", strings.Repeat("long", 40)}
		for range 1 + random.IntN(3) {
			v.SetString(v.String() + parts[random.IntN(len(parts))])
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, random, chance, v.Elem())
	case reflect.Slice:
		for i := range 1 + random.IntN(3) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(t, random, chance, v.Index(i))
		}
	default:
		t.Fatalf("fill cannot make a %s", v.Type())
	}
}

func TestPackedRecordReadsAsItWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, chance := range []float64{0, 0.2, 0.6, 1} {
		for range 200 {
			var written, read Record
			fill(t, random, chance, reflect.ValueOf(&written).Elem())
			if err := read.unpack(written.appendPacked(nil, "f"), "f"); err != nil || !reflect.DeepEqual(read, written) {
				t.Fatalf("wrote %+v\nread  %+v\nerror %v", written, read, err)
			}
		}
	}
}

func deletedFile() Record {
	stored := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	return Record{Told: []string{"file.soft_deleted:h"}, Facts: []Fact{{
		Hash: "h", Subject: "file.deleted", Stored: stored, Seen: stored.Add(time.Second), FileID: "f",
		Size: new(int64(5)), Grace: new(time.Duration(0)), Erase: true, Safety: time.Hour, Rules: 2,
		Artifacts: []Artifact{
			{Place: Place{"media", "t1/f", false}, Role: Primary},
			{Place: Place{"media", "t1/f-hls/", true}, Role: Derivative},
		},
	}}}
}

const deletedFilePacked = "010201000268020f05cad6b9950d0c06020c081f0c0401000a6d6564696102000874312f66040100" +
	"012302080a2d686c732f030403000d0a1300141fa038002104000302011302210000"

func TestPackedFormatStaysAsItIsStored(t *testing.T) {
	record := deletedFile()
	if got := hex.EncodeToString(record.appendPacked(nil, "f")); got != deletedFilePacked {
		t.Errorf("stored records would be misread: the packed form is now %s", got)
	}
}

func TestDamagedPackedRecordIsAnError(t *testing.T) {
	record := deletedFile()
	packed := record.appendPacked(nil, "f")
	damaged := map[string][]byte{
		"more after the end":  append(record.appendPacked(nil, "f"), 0),
		"an unknown field":    {1, 2, 120, 0, 0},
		"a count too large":   {1, 0xfe, 0xff, 0xff, 0xff, 0x7f, 0},
		"an unknown text":     {1, 2, 1, 0x7f, 0, 0},
		"too much is shared":  {1, 2, 1, 4, 0, 0, 0},
		"a negative length":   {1, 2, 1, 0, 1, 0, 0},
		"a length too large":  {1, 2, 1, 0, 100, 0, 0},
		"fields out of order": {3, 0, 1, 0, 0},
	}
	for length := range packed {
		damaged[fmt.Sprint("cut to ", length)] = packed[:length]
	}
	for name, bytes := range damaged {
		if err := new(Record).unpack(bytes, "f"); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestOnlyAnOrdinaryPurgeGoesInColumns(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	ordinary := Purge{Part: "main", ClaimedAt: at, FinishedAt: at.Add(time.Second), Objects: 4}
	inColumns := func(purges ...Purge) bool {
		item := &Item{Summary: Summary{PurgedAt: ordinary.FinishedAt}, Record: Record{Purges: purges}}
		return rowsOf([]*Item{item})[0].purge != nil
	}
	if !inColumns(ordinary) || inColumns() || inColumns(ordinary, Purge{Part: "second"}) {
		t.Error("the columns are for exactly one purge")
	}
	for name, change := range map[string]func(*Purge){
		"a later life":           func(p *Purge) { p.Part = "main@1" },
		"no claim":               func(p *Purge) { p.ClaimedAt = time.Time{} },
		"a claim in nanoseconds": func(p *Purge) { p.ClaimedAt = at.Add(1) },
		"another end":            func(p *Purge) { p.FinishedAt = at },
		"a kept key":             func(p *Purge) { p.Kept = []events.Kept{{Key: "k"}} },
		"in use":                 func(p *Purge) { p.InUse = true },
		"versions":               func(p *Purge) { p.Versions = true },
		"unlisted":               func(p *Purge) { p.Unlisted = true },
	} {
		other := ordinary
		change(&other)
		if inColumns(other) {
			t.Errorf("%s would be lost", name)
		}
	}
}

func TestLargeRecordsAndHoldsStayJSON(t *testing.T) {
	large := deletedFile()
	large.Facts[0].Reason = strings.Repeat("x", 4096)
	rows := rowsOf([]*Item{
		{Ref: Ref{Kind: File}, Record: deletedFile()},
		{Ref: Ref{Kind: File}, Record: large},
		{Ref: Ref{Kind: HoldKind}, Record: deletedFile()},
	})
	if !rows[0].packs || rows[1].packs || rows[2].packs {
		t.Errorf("packed: small %t, large %t, hold %t", rows[0].packs, rows[1].packs, rows[2].packs)
	}
}
