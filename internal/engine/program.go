package engine

import (
	"context"
	"fmt"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
)

// maxPrograms is how many compiled definitions are kept.
const maxPrograms = 4096

// Compile reads a definition as it is stored, so that a task's requests are the
// same bytes in every process.
func Compile(definition journal.Blob) (*kernel.Program, error) {
	def, err := journal.ParseDefinition(definition.Data)
	if err != nil {
		return nil, fmt.Errorf("read definition %s: %w", definition.Hash, err)
	}
	return kernel.Compile(def)
}

func (e *Engine) compiled(hash string) *kernel.Program {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.programs[hash]
}

// Define compiles a definition, unless that has been done, and keeps it under its hash.
func (e *Engine) Define(definition journal.Blob) (*kernel.Program, error) {
	if p := e.compiled(definition.Hash); p != nil {
		return p, nil
	}
	p, err := Compile(definition)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for hash := range e.programs { // callers can bring tools, and so any number of definitions
		if len(e.programs) < maxPrograms {
			break
		}
		delete(e.programs, hash)
	}
	e.programs[definition.Hash] = p
	return p, nil
}

// Program returns the definition that has a hash, compiled.
func (e *Engine) Program(ctx context.Context, hash string) (*kernel.Program, error) {
	if p := e.compiled(hash); p != nil {
		return p, nil
	}
	data, err := e.store.Blob(ctx, hash)
	if err != nil {
		return nil, fmt.Errorf("read definition: %w", err)
	}
	return e.Define(journal.Blob{Hash: hash, Data: data})
}

// Bind returns what this process has for running a definition.
func (e *Engine) Bind(ctx context.Context, hash string) (*Binding, error) {
	p, err := e.Program(ctx, hash)
	if err != nil {
		return nil, err
	}
	return e.bind(&p.Definition)
}
