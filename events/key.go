package events

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// CheckKey reports why key is not safe to hand to a store, if it is not. A key
// is at most 1,024 bytes of UTF-8 without NUL, and has no empty, "." or ".."
// segment, because some stores would clean it and delete a different key. It
// may end in "/".
func CheckKey(key string) error {
	if key == "" {
		return errors.New("a key cannot be empty")
	}
	if err := checkText(key, maxKeyBytes); err != nil {
		return err
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(key, "/"), "/") {
		switch segment {
		case "":
			return fmt.Errorf(`%s has an empty segment (a leading or doubled "/"), so a store could take it for another key`, quote(key))
		case ".", "..":
			return fmt.Errorf("%s has a %q segment, so a store could take it for another key", quote(key), segment)
		}
	}
	return nil
}

// checkEventKey is CheckKey with the limit on depth, since every folder above a key
// costs a look-up. A deeper key that a listing returns is still safe to delete.
func checkEventKey(key string) error {
	if err := CheckKey(key); err != nil {
		return err
	}
	segments := strings.Count(strings.TrimSuffix(key, "/"), "/") + 1
	if segments > maxKeySegments {
		return fmt.Errorf("%s has %d segments; the limit is %d", quote(key), segments, maxKeySegments)
	}
	return nil
}

// checkText holds for every string: Postgres can store no NUL or invalid UTF-8.
func checkText(s string, limit int) error {
	switch {
	case len(s) > limit:
		return fmt.Errorf("%s has %d bytes; the limit is %d", quote(s), len(s), limit)
	case !utf8.ValidString(s):
		return fmt.Errorf("%s is not valid UTF-8", quote(s))
	case strings.Contains(s, "\x00"):
		return fmt.Errorf("%s contains a NUL character", quote(s))
	}
	return nil
}

// checkTenant keeps a tenant's namespace from reaching into another's.
func checkTenant(tenant string) error {
	switch {
	case tenant == "":
		return errors.New("a tenant id cannot be empty")
	case tenant == AllTenants:
		return fmt.Errorf("%q means every tenant, which only snapshot events and deletions.undone may say", AllTenants)
	case tenant == "." || tenant == "..":
		return fmt.Errorf("%q cannot be a tenant id, as it is not a folder's name", tenant)
	case strings.Contains(tenant, "/"):
		return fmt.Errorf(`%s contains "/", which a tenant id cannot`, quote(tenant))
	}
	return checkText(tenant, maxIDBytes)
}

func asFolder(prefix string) string {
	if strings.HasSuffix(prefix, "/") {
		return prefix
	}
	return prefix + "/"
}

// hasSegment reports whether name is a whole segment of folder. A name with
// slashes in it must match a run of whole segments.
func hasSegment(folder, name string) bool {
	return name != "" && strings.Contains("/"+folder, "/"+name+"/")
}

func lastSegment(key string) string {
	key = strings.TrimSuffix(key, "/")
	return key[strings.LastIndex(key, "/")+1:]
}
