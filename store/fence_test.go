package store

import "testing"

func TestKnownSchemaIsTheNewestMigration(t *testing.T) {
	db, err := Open("postgres://127.0.0.1/unused", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	provider, err := db.migrator()
	if err != nil {
		t.Fatal(err)
	}
	sources := provider.ListSources()
	if newest := sources[len(sources)-1].Version; newest != knownSchema {
		t.Fatalf("the newest migration is %d, and knownSchema is %d", newest, knownSchema)
	}
}
