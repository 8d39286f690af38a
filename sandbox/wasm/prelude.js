// Sets up a program's globals, and returns the hooks by which the host follows it.
(host, settings) => {
  const { env, functions, echo } = JSON.parse(settings);
  const ask = (name, a = "", b = "") => {
    try {
      return host(name, a, b);
    } catch (problem) {
      throw typeof problem === "string" ? new Error(problem) : problem;
    }
  };

  const plain = (_, v) =>
    v instanceof Map ? Object.fromEntries(v) :
    v instanceof Set ? [...v] :
    typeof v === "bigint" || v instanceof Error ? String(v) : v;
  const show = (v) => {
    if (typeof v !== "object" || v instanceof Error) return String(v);
    try {
      return JSON.stringify(v, plain);
    } catch {
      return String(v);
    }
  };
  const printer = (stream) => (...values) => void ask(stream, values.map(show).join(" ") + "\n");
  const log = printer("stdout"), error = printer("stderr");
  const exit = (status = 0) => ask("exit", status & 255);
  Object.assign(globalThis, { console: { log, info: log, debug: log, warn: error, error }, env, exit });

  const offered = {
    print: (text) => void ask("stdout", text),
    readFile: (path) => ask("readFile", path),
    writeFile: (path, text) => void ask("writeFile", path, text),
    listDir: (path = ".") => JSON.parse(ask("listDir", path)),
    call(name, args) {
      const result = ask("call", name, JSON.stringify(args ?? {}));
      try {
        return JSON.parse(result);
      } catch (problem) {
        if (problem instanceof SyntaxError) return result;
        throw problem;
      }
    },
  };
  for (const name of ["print", ...functions]) globalThis[name] = offered[name];

  const fail = (problem) => {
    const frames = String(problem?.stack ?? "").split("\n").filter((line) => line.includes("script.js"));
    error(["Uncaught " + show(problem), ...frames].join("\n"));
    exit(1);
  };
  const unhandled = new Map();
  let outcome;
  return {
    fail,
    begin: (program) => program.then(({ value }) => value).then((value) => { outcome = { value }; }, fail),
    onReject: (promise, ...reason) => reason.length ? unhandled.set(promise, reason[0]) : unhandled.delete(promise),
    idle() {
      for (const reason of unhandled.values()) fail(reason);
      if (!outcome) fail(new Error("the script awaits a promise that nothing will settle"));
      if (echo && outcome.value !== undefined) log(outcome.value);
      exit(0);
    },
  };
}
