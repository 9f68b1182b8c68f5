package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
)

const (
	fileFlag     = "config"
	fileVariable = variablePrefix + "CONFIG"
)

// Need is a set of settings that have no default and that a command cannot do without.
type Need uint

// What a command may need.
const (
	NeedDatabase Need = 1 << iota
	NeedBuckets
)

// AddFlags declares --config, and a hidden flag for each setting.
func AddFlags(flags *pflag.FlagSet) {
	flags.String(fileFlag, "", "read settings from this YAML `file` (or "+fileVariable+")")
	for _, s := range Settings() {
		// All are text, so that a flag, a variable and the file are read by the same rules.
		flags.String(s.Key, "", s.Help)
		flag := flags.Lookup(s.Key)
		flag.Hidden = true
		if s.field.Kind() == reflect.Bool {
			flag.NoOptDefVal = "true"
		}
	}
}

// Load reads the defaults, the file, the variables in environ and the parsed flags of AddFlags,
// each over the last. The error joins every problem found, each naming its setting and its source.
// Warnings are returned with an error too, as a misspelt variable may be its cause.
func Load(flags *pflag.FlagSet, environ []string, need Need) (cfg Config, warnings []string, err error) {
	l := loader{cfg: Default(), environ: environ, sources: map[string]string{}}
	variables := ownVariables(environ)
	settings := settingsOf(reflect.ValueOf(&l.cfg).Elem(), "")

	if flag := flags.Lookup(fileFlag); flag.Changed {
		l.readFile(flag.Value.String(), "--"+fileFlag)
	} else if path := strings.TrimSpace(variables[fileVariable]); path != "" {
		l.readFile(path, fileVariable)
	}
	for _, s := range settings {
		if flag := flags.Lookup(s.Key); flag.Changed {
			l.set(s.Key, s.field, flag.Value.String(), "--"+s.Key)
		} else if text, ok := variables[s.Variable()]; ok {
			l.set(s.Key, s.field, text, s.Variable())
		}
	}
	// A value that could not be read would only be reported a second time.
	if len(l.problems) == 0 {
		l.validate(need)
	}
	return l.cfg, nearMisses(variables, settings), errors.Join(l.problems...)
}

type loader struct {
	cfg     Config
	environ []string
	// sources says where each key's value came from.
	sources  map[string]string
	problems []error
}

func (l *loader) set(key string, field reflect.Value, text, source string) {
	// A list of names renumbers the file's buckets.
	maps.DeleteFunc(l.sources, func(k, _ string) bool { return strings.HasPrefix(k, key+"[") })
	l.sources[key] = source
	if err := assign(field, text); err != nil {
		l.refuse(key, err.Error())
	}
}

// refuse records a problem with the source of the key, or else of the nearest thing that holds it.
func (l *loader) refuse(key, cause string) {
	for at := key; at != ""; at = at[:max(0, strings.LastIndexAny(at, ".["))] {
		if source, ok := l.sources[at]; ok {
			l.problems = append(l.problems, fmt.Errorf("%s (from %s): %s", key, source, cause))
			return
		}
	}
	l.problems = append(l.problems, fmt.Errorf("%s: %s", key, cause))
}

func ownVariables(environ []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, variablePrefix) {
			variables[name] = value
		}
	}
	return variables
}

// nearMisses reports variables that look misspelt. Other strangers pass in
// silence: Kubernetes sets REAPER_PORT and the like for a Service named reaper.
func nearMisses(variables map[string]string, settings []Setting) []string {
	known := []string{fileVariable}
	for _, s := range settings {
		known = append(known, s.Variable())
	}
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if slices.Contains(known, name) {
			continue
		}
		meant, distance := nearest(strings.ToUpper(name), known)
		if distance > 2 {
			s, ok := withoutSection(strings.TrimPrefix(name, variablePrefix))
			if !ok {
				continue
			}
			meant = s.Variable()
		}
		warnings = append(warnings, fmt.Sprintf("%+q is not a setting and is ignored; did you mean %s?", name, meant))
	}
	return warnings
}

func nearest(name string, known []string) (best string, distance int) {
	for i, k := range known {
		if d := levenshtein.ComputeDistance(name, k); i == 0 || d < distance {
			best, distance = k, d
		}
	}
	return best, distance
}

// withoutSection finds the setting meant by a name that lacks its section, if just one fits.
func withoutSection(name string) (Setting, bool) {
	fits := slices.DeleteFunc(Settings(), func(s Setting) bool {
		return !strings.HasSuffix(s.Key, "."+strings.ToLower(name))
	})
	if len(fits) != 1 {
		return Setting{}, false
	}
	return fits[0], true
}
