package sweep

import (
	"slices"
	"strings"
)

// Amount is a number of objects and their size.
type Amount struct {
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

func (a *Amount) add(size int64) {
	a.Objects++
	a.Bytes += size
}

// Unused adds up objects that nothing uses. Those that are not too young are the candidates.
type Unused struct {
	Amount
	TooYoung Amount `json:"too_young"`
}

func (u *Unused) add(size int64, young bool) {
	u.Amount.add(size)
	if young {
		u.TooYoung.add(size)
	}
}

// UnusedFolder is what nothing uses in one folder directly below the sweep's prefix, or in the prefix itself.
type UnusedFolder struct {
	Folder string `json:"folder"`
	Unused
}

// Usage says how much of an orphan sweep's listing nothing uses.
type Usage struct {
	Listed Amount `json:"listed"`
	Unused Unused `json:"unused"`
	// Folders has the first folders with unused objects, and OtherFolders the sum of the rest.
	Folders      []UnusedFolder `json:"folders"`
	OtherFolders Unused         `json:"other_folders,omitzero"`
	// HaveCleanup is what an open cleanup names. Its guards decide about it, so it does not count as unused.
	HaveCleanup Amount `json:"have_cleanup"`
}

func (u *Usage) addUnused(prefix string, f Finding, young bool) {
	u.Unused.add(f.Size, young)
	below := strings.TrimPrefix(f.Key, prefix)
	u.folder(prefix+below[:strings.IndexByte(below, '/')+1]).add(f.Size, young)
}

func (u *Usage) folder(name string) *Unused {
	if i := slices.IndexFunc(u.Folders, func(f UnusedFolder) bool { return f.Folder == name }); i >= 0 {
		return &u.Folders[i].Unused
	}
	if len(u.Folders) == maxFolders {
		return &u.OtherFolders
	}
	u.Folders = append(u.Folders, UnusedFolder{Folder: name})
	return &u.Folders[len(u.Folders)-1].Unused
}
