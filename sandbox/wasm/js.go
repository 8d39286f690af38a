package wasm

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// A value is the address of a JavaScript value in the engine's memory.
type value = uint32

// js is the engine's C interface. Its methods panic with an error, which is also
// how wazero lets a host function unwind the engine; [catch] turns that back.
type js struct {
	ctx    context.Context
	module api.Module
}

var errMemory = errors.New("out of memory")

func catch(f func()) (err error) {
	defer func() {
		r := recover()
		var ok bool
		if err, ok = r.(error); !ok {
			panic(r)
		}
	}()
	f()
	return nil
}

func (q js) do(name string, args ...uint32) uint32 {
	stack := make([]uint64, len(args)+1)
	for i, arg := range args {
		stack[i] = uint64(arg)
	}
	// A function's handle is not re-entrant, so each call takes a new one.
	if err := q.module.ExportedFunction(name).CallWithStack(q.ctx, stack); err != nil {
		panic(err)
	}
	return uint32(stack[0])
}

// bytes copies data into the engine, with a NUL after it.
func (q js) bytes(data string) uint32 {
	at := q.do("wasm_malloc", uint32(len(data)+1))
	if at == 0 || !q.module.Memory().WriteString(at, data+"\x00") {
		panic(errMemory)
	}
	return at
}

func (q js) word(at uint32) uint32 {
	word, _ := q.module.Memory().ReadUint32Le(at)
	return word
}

func (q js) string(text string) value {
	at := q.bytes(text)
	defer q.do("wasm_free", at)
	return q.do("qjs_new_string", at, uint32(len(text)))
}

func (q js) text(v value) string {
	size := q.bytes("size")
	at := q.do("qjs_get_string_len", v, size)
	data, ok := q.module.Memory().Read(at, q.word(size))
	if at == 0 || !ok {
		panic(errMemory)
	}
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	q.do("qjs_free_cstring", at)
	q.do("wasm_free", size)
	return text
}

func (q js) eval(name, source string, flags uint32) value {
	return q.do("qjs_eval", q.bytes(source), uint32(len(source)), q.bytes(name), flags)
}

func (q js) call(f value, args ...value) value {
	var list []byte
	for _, arg := range args {
		list = binary.LittleEndian.AppendUint32(list, arg)
	}
	at := q.bytes(string(list))
	result := q.do("qjs_call", f, f, uint32(len(args)), at)
	q.do("wasm_free", at)
	return result
}

// provideImports gives the engine all that it can reach besides WASI's clock.
func provideImports(ctx context.Context, runtime wazero.Runtime) error {
	env := runtime.NewHostModuleBuilder("env")
	env.NewFunctionBuilder().WithFunc(hostCall).Export("host_call")
	env.NewFunctionBuilder().WithFunc(hostRejection).Export("host_promise_rejection")
	env.NewFunctionBuilder().WithFunc(func() uint32 { return 0 }).Export("host_interrupt")
	// The time zone is UTC, and there are no modules.
	for _, name := range []string{"host_get_timezone_offset", "host_module_normalize", "host_module_load"} {
		env.NewFunctionBuilder().WithFunc(func(_, _ uint32) uint32 { return 0 }).Export(name)
	}
	_, err := env.Instantiate(ctx)
	return err
}

func hostCall(ctx context.Context, _, _, _, _, args uint32) value {
	v := ctx.Value(vmKey{}).(*vm)
	q := v.js
	result, err := v.serve(q.text(q.word(args)), q.text(q.word(args+4)), q.text(q.word(args+8)))
	if err == nil {
		return q.string(result)
	}
	message := q.string(err.Error())
	q.do("qjs_free_value", q.do("qjs_throw", message))
	q.do("qjs_free_value", message)
	return 0
}

func hostRejection(ctx context.Context, promise, reason value, handled uint32) {
	v := ctx.Value(vmKey{}).(*vm)
	args := []value{promise, reason}
	if handled != 0 {
		args = args[:1]
	}
	for _, used := range []value{v.js.call(v.onReject, args...), promise, reason} {
		v.js.do("qjs_free_value", used)
	}
}
