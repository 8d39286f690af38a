package config

import (
	"maps"
	"slices"
)

// Names are those that a command line can give, each kind in order.
type Names struct {
	// Agents includes the built-in ones.
	Agents, Workflows []string
	// Tools are those that the config defines or gives to an agent, and Servers those of them that speak MCP.
	Tools, Servers []string
	// Models are the config's own.
	Models, Providers []string
}

// NamesIn reads the config at path, if there is one. It builds nothing, so it needs no key.
func NamesIn(path string) (n Names, err error) {
	f := new(file)
	if path != "" {
		if f, err = read(path); err != nil {
			return n, err
		}
	}
	n = Names{
		Agents:    slices.AppendSeq(slices.Collect(maps.Keys(builtinAgents)), maps.Keys(f.Agents)),
		Workflows: slices.Collect(maps.Keys(f.Workflows)), Models: slices.Collect(maps.Keys(f.Models)), Providers: vendorNames(),
	}
	for name, t := range f.Tools {
		if n.Tools = append(n.Tools, name); t.MCP != nil {
			n.Servers = append(n.Servers, name)
		}
	}
	for _, a := range f.Agents {
		n.Tools = append(n.Tools, a.Tools...)
	}
	for _, names := range []*[]string{&n.Agents, &n.Workflows, &n.Tools, &n.Servers, &n.Models, &n.Providers} {
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	return n, nil
}
