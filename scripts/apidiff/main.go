// Command apidiff compares two folders that hold versions of one module, and
// fails if the newer breaks a program written against the older.
//
// It is golang.org/x/exp/apidiff with one addition: a type may move to another
// package if an alias keeps its name. It is a module of its own, and imports
// nothing of Reaper. scripts/apidiff.sh runs it.
package main

import (
	"errors"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apidiff OLD-FOLDER NEW-FOLDER")
		os.Exit(2)
	}
	if err := compare(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func compare(oldFolder, newFolder string) error {
	older, err := load(oldFolder)
	if err != nil {
		return err
	}
	newer, err := load(newFolder)
	if err != nil {
		return err
	}
	names := typeNames(older)
	adopt(older, names)
	adopt(newer, names)

	var breaks []string
	for _, change := range apidiff.ModuleChanges(older, newer).Changes {
		if !change.Compatible {
			breaks = append(breaks, change.Message)
		}
	}
	if len(breaks) > 0 {
		return fmt.Errorf("these changes break programs written against the release:\n%s", strings.Join(breaks, "\n"))
	}
	return nil
}

// load returns the packages that another module can import.
func load(folder string) (*apidiff.Module, error) {
	config := &packages.Config{Dir: folder, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}
	loaded, err := packages.Load(config, "./...")
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", folder, err)
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New(folder + " does not compile")
	}
	if len(loaded) == 0 {
		return nil, errors.New(folder + " has no packages")
	}
	module := &apidiff.Module{Path: loaded[0].Module.Path}
	for _, p := range loaded {
		if p.Name != "main" && !strings.Contains(p.PkgPath+"/", "/internal/") {
			module.Packages = append(module.Packages, p.Types)
		}
	}
	return module, nil
}

// typeName is how a program spells a type.
type typeName struct{ path, name string }

// typeNames lists a module's exported types: the defined ones, then the aliases.
func typeNames(module *apidiff.Module) []typeName {
	var defined, aliases []typeName
	for _, p := range module.Packages {
		for _, name := range p.Scope().Names() {
			object, isType := p.Scope().Lookup(name).(*types.TypeName)
			if !isType || !object.Exported() {
				continue
			}
			if object.IsAlias() {
				aliases = append(aliases, typeName{p.Path(), name})
			} else {
				defined = append(defined, typeName{p.Path(), name})
			}
		}
	}
	return slices.Concat(defined, aliases)
}

// adopt makes each of the module's types belong to the first of names that leads to it.
// apidiff then compares a moved type's fields and methods, where it would refuse the move itself.
func adopt(module *apidiff.Module, names []typeName) {
	byPath := map[string]*types.Package{}
	for _, p := range module.Packages {
		byPath[p.Path()] = p
	}
	adopted := map[*types.TypeName]bool{}
	for _, n := range names {
		home := byPath[n.path]
		if home == nil {
			continue
		}
		object, isType := home.Scope().Lookup(n.name).(*types.TypeName)
		if !isType {
			continue
		}
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if !isNamed || adopted[named.Obj()] || !declares(module, named) {
			continue
		}
		definition := named.Obj()
		adopted[definition] = true
		if definition.Pkg() != home {
			*definition = *types.NewTypeName(definition.Pos(), home, n.name, definition.Type())
		}
	}
}

func declares(module *apidiff.Module, named *types.Named) bool {
	p := named.Obj().Pkg()
	return p != nil && strings.HasPrefix(p.Path()+"/", module.Path+"/")
}
