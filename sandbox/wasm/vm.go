package wasm

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/agentos/agentos/sandbox"
)

//go:embed prelude.js
var prelude string

const (
	// maxMemory keeps addresses positive as 32-bit numbers.
	maxMemory = 2 << 30
	// maxStack is half of the engine's stack, so deep recursion is an exception.
	maxStack = 512 << 10
	// evalAsync allows top-level await. The result is a promise of {value}.
	evalAsync = 1 << 7
)

// A function is something that a script can ask of the host.
type function func(a, b string) (string, error)

// A vm is one run of one program.
type vm struct {
	job       sandbox.Job
	script    bool
	functions map[string]function

	js       js
	memory   memory
	seeded   bool
	onReject value
}

// An exit unwinds the engine when the program has ended.
type exit int

func (e exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }

type vmKey struct{}

func (v *vm) run(ctx context.Context, e engine) (int, error) {
	v.job.Stdout, v.job.Stderr = cmp.Or(v.job.Stdout, io.Discard), cmp.Or(v.job.Stderr, io.Discard)
	v.memory.limit = uint64(min(max(cmp.Or(v.job.Memory, sandbox.DefaultMemory), 2<<20), maxMemory))
	ctx = experimental.WithMemoryAllocator(context.WithValue(ctx, vmKey{}, v), &v.memory)
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize").
		WithWalltime(v.now, 1).WithNanotime(func() int64 {
		seconds, nanoseconds := v.now()
		return seconds*1e9 + int64(nanoseconds)
	}, 1)
	module, err := e.runtime.InstantiateModule(ctx, e.module, config)
	if err != nil {
		return 0, cmp.Or(ctx.Err(), err)
	}
	defer module.Close(ctx)
	v.js = js{ctx, module}

	err = catch(v.evaluate)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	status, exited := errors.AsType[exit](err)
	if !exited {
		status = 1
		problem, _, _ := strings.Cut(err.Error(), "\n")
		fmt.Fprintln(v.job.Stderr, "The engine stopped:", problem)
	}
	if status != 0 && v.memory.exhausted {
		fmt.Fprintf(v.job.Stderr, "It reached its limit of %d MiB of memory.\n", v.memory.limit>>20)
	}
	return int(status), nil
}

// now is the engine's clock, whose readings while it starts seed Math.random.
func (v *vm) now() (seconds int64, nanoseconds int32) {
	switch {
	case !v.script:
		now := time.Now()
		return now.Unix(), int32(now.Nanosecond())
	case !v.seeded:
		return int64(crc32.ChecksumIEEE([]byte(v.job.Key))), 0
	}
	return 0, 0
}

// evaluate ends by a panic, which is an exit unless the engine broke.
func (v *vm) evaluate() {
	q := v.js
	q.do("qjs_init")
	v.seeded = true
	q.do("qjs_set_max_stack_size", maxStack)
	settings, err := json.Marshal(struct {
		Env       map[string]string `json:"env"`
		Functions []string          `json:"functions"`
		Echo      bool              `json:"echo"`
	}{v.job.Env, slices.Sorted(maps.Keys(v.functions)), v.script}, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	host := q.do("qjs_new_host_function", q.bytes("host"), 4, 3)
	hooks := q.call(q.eval("prelude", prelude, 0), host, q.string(string(settings)))
	hook := func(name string) value { return q.do("qjs_get_prop_string", hooks, q.bytes(name)) }
	begin, fail, idle := hook("begin"), hook("fail"), hook("idle")
	v.onReject = hook("onReject")
	q.do("qjs_set_promise_rejection_handler", 1)

	// The second form is for a program that ends with return, as models often write.
	var problem value
	for _, source := range []string{v.job.Source, "(async () => {" + v.job.Source + "\n})()"} {
		result := q.eval("script.js", source, evalAsync)
		if q.do("qjs_is_exception", result) == 0 {
			q.call(begin, result)
			for q.do("qjs_is_job_pending") != 0 {
				q.do("qjs_execute_pending_job")
			}
			q.call(idle)
			break
		}
		if problem = q.do("qjs_get_exception"); !strings.Contains(q.text(problem), "return not in a function") {
			q.call(fail, problem)
			break
		}
	}
	panic(exit(1)) // even the report of a failure failed, for want of memory
}

// serve answers host(name, a, b) in the prelude.
func (v *vm) serve(name, a, b string) (result string, err error) {
	switch name {
	case "stdout":
		_, err = io.WriteString(v.job.Stdout, a)
	case "stderr":
		_, err = io.WriteString(v.job.Stderr, a)
	case "exit":
		status, _ := strconv.Atoi(a)
		panic(exit(status))
	default:
		v.stopIfDone()
		result, err = v.functions[name](a, b)
	}
	v.stopIfDone()
	return result, err
}

func (v *vm) stopIfDone() {
	if err := v.js.ctx.Err(); err != nil {
		panic(err)
	}
}

// memory is the engine's whole address space, so nothing in it escapes the limit.
type memory struct {
	limit     uint64
	data      []byte
	exhausted bool
}

func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *memory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.exhausted = true
		return nil
	}
	if size > uint64(cap(m.data)) {
		m.data = append(make([]byte, 0, min(size+size/2, m.limit)), m.data...)
	}
	m.data = m.data[:size]
	return m.data
}

// Free leaves the memory to the collector, since the engine may still be unwinding.
func (*memory) Free() {}
