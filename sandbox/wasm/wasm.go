// Package wasm runs JavaScript on QuickJS, compiled to WebAssembly and embedded
// here, so it needs nothing installed. A script has the language, console, env,
// exit, and the few functions that its job adds. It has no network.
package wasm

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/agentos/agentos/sandbox"
)

//go:embed quickjs/quickjs.wasm
var quickJS []byte

// A Sandbox gives each job an engine of its own.
type Sandbox struct {
	engine func() (engine, error)
}

type engine struct {
	runtime wazero.Runtime
	module  wazero.CompiledModule
}

// New returns a sandbox that compiles the engine for its first job, and keeps
// the machine code in cacheDir unless that is empty. No job may be able to write there.
func New(cacheDir string) *Sandbox {
	return &Sandbox{sync.OnceValues(func() (engine, error) { return compile(cacheDir) })}
}

func compile(cacheDir string) (engine, error) {
	ctx := context.Background()
	// QuickJS's own interrupts miss loops inside its built-in functions.
	config := wazero.NewRuntimeConfig().WithCloseOnContextDone(true)
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return engine{}, err
		}
		config = config.WithCompilationCache(cache)
	}
	runtime := wazero.NewRuntimeWithConfig(ctx, config)
	_, wasiErr := wasi_snapshot_preview1.Instantiate(ctx, runtime)
	module, err := runtime.CompileModule(ctx, quickJS)
	return engine{runtime, module}, errors.Join(wasiErr, provideImports(ctx, runtime), err)
}

// Check always passes, since the engine is embedded.
func (*Sandbox) Check() error { return nil }

// Run runs a job, which also has readFile(path), writeFile(path, text) and listDir(path).
func (s *Sandbox) Run(ctx context.Context, job sandbox.Job) (int, error) {
	if job.Language != sandbox.JavaScript {
		return 0, fmt.Errorf("the wasm sandbox runs only javascript, not %q: choose another sandbox", job.Language)
	}
	if job.Network {
		return 0, errors.New("the wasm sandbox has no network: choose another sandbox")
	}
	files, err := openFiles(job)
	if err != nil {
		return 0, err
	}
	defer files.close()
	return s.run(ctx, &vm{job: job, functions: files.functions()})
}

// A Script is JavaScript that does the same whenever its calls return the same.
// It has no files, and its clock stands at 1970.
type Script struct {
	// Job gives its Source, Env, Memory and output. Its Key seeds Math.random.
	// The value of the last statement goes to Stdout.
	sandbox.Job
	// Call serves call(name, args), with args as JSON. The script gets the result,
	// parsed if it is JSON, or the error as an exception. Call may block for any time.
	Call func(name, args string) (string, error)
}

// Eval runs a script as [Sandbox.Run] runs a job. Once ctx has ended, the script
// makes no more calls, and cannot catch the error of the last one.
func (s *Sandbox) Eval(ctx context.Context, script Script) (status int, err error) {
	return s.run(ctx, &vm{job: script.Job, script: true, functions: map[string]function{"call": script.Call}})
}

func (s *Sandbox) run(ctx context.Context, v *vm) (int, error) {
	e, err := s.engine()
	if err != nil {
		return 0, fmt.Errorf("compile the JavaScript engine: %w", err)
	}
	return v.run(ctx, e)
}
