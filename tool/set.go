package tool

import "context"

// A Set is a source of tools that must be asked which it has, such as an MCP
// server. It starts nothing until it is used, and is safe for concurrent use.
type Set interface {
	// Name begins the name of each of its tools, followed by two underscores.
	Name() string
	// ID is equal for sets that may stand in for one another. It is never stored or shown.
	ID() string
	// List returns the contracts of its tools, which a task then keeps.
	List(context.Context) ([]Contract, error)
	// Run carries out a call of the tool with that contract's name, as [Tool.Run] does.
	Run(ctx context.Context, name string, call Call) (Result, error)
	// Close ends whatever the set has started. A later use starts it again.
	Close() error
}
