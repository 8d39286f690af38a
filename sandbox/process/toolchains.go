package process

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentos/agentos/sandbox"
)

var (
	system = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store /sys/devices/system/cpu`)
	// settings are the parts of /etc that programs need. The rest may hold secrets,
	// which file modes would not keep from a job of root's.
	settings = strings.Fields(`alternatives ld.so.cache passwd group nsswitch.conf hosts localtime os-release
		protocols services mime.types fonts java* python3.* maven php ssl/certs ssl/cert.pem ssl/openssl.cnf
		pki/ca-trust pki/tls/certs pki/tls/openssl.cnf ca-certificates/extracted crypto-policies`)
	// inHome is what toolchains look for in the home folder, and holds no credentials.
	inHome = strings.Fields(`.rustup .cargo/registry .cargo/git .local/lib .m2/repository .tool-versions
		.asdf .volta/tools .local/share/mise .cache/node/corepack`)
	// locations name further folders of toolchains, and choices select among their versions.
	locations = strings.Fields(`GOROOT JAVA_HOME RUSTUP_HOME PYENV_ROOT RBENV_ROOT ASDF_DATA_DIR VIRTUAL_ENV`)
	choices   = strings.Fields(`GOTOOLCHAIN CGO_ENABLED RUSTUP_TOOLCHAIN PYENV_VERSION RBENV_VERSION`)
	// signs tell a toolchain's own folder from any other that has a bin folder, such as a project's.
	signs = strings.Fields(`libexec pyvenv.cfg conda-meta go.env Cellar lib/node_modules lib/modules lib/ruby lib/pkgconfig`)
	// credentials are the files in a toolchain's folder that may hold a registry's token.
	credentials = strings.Fields(`etc/npmrc .npmrc .condarc pip.conf credentials credentials.toml .env`)
)

// toolchains is what this machine's programs need in order to work in a job.
type toolchains struct {
	readable, secret []string
	env              map[string]string

	home string
	seen map[string]bool
}

// findToolchains also makes the job's home and temporary folders in scratch.
func findToolchains(job sandbox.Job, scratch string) (*toolchains, error) {
	home, _ := os.UserHomeDir()
	home, _ = filepath.EvalSymlinks(cmp.Or(home, "/"))
	t := &toolchains{readable: slices.Clone(system), home: home, seen: map[string]bool{}}
	if home != "" {
		t.secret = []string{home} // it may lie in a folder of the system
	}
	for _, pattern := range settings {
		found, _ := filepath.Glob("/etc/" + pattern)
		t.readable = append(t.readable, found...)
	}

	cache, err := filepath.Abs(cmp.Or(job.Cache, scratch))
	if err != nil {
		return nil, err
	}
	// A relative entry would let a file in the job's folder stand in for an allowed command.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	t.env = map[string]string{
		"PATH": strings.Join(path, ":"), "HOME": scratch, "TMPDIR": scratch,
		"XDG_CACHE_HOME": cache, "npm_config_cache": filepath.Join(cache, "npm"), "npm_config_update_notifier": "false",
		// A repository above the job's folder is out of sight, which would fail a build.
		"GOFLAGS": "-buildvcs=false",
		// So are git's system files, which may hold tokens, and it stops at one that it cannot read.
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1",
	}
	if job.Network {
		t.readable = append(t.readable, "/etc/resolv.conf")
	} else {
		t.env["GOPROXY"], t.env["npm_config_offline"], t.env["CARGO_NET_OFFLINE"] = "off", "true", "true"
	}
	if modules := goModules(); modules != "" {
		t.env["GOMODCACHE"] = modules
		t.readable = append(t.readable, modules)
		t.secret = append(t.secret, filepath.Join(modules, "cache", "vcs")) // its remotes may hold tokens
	}
	for _, name := range slices.Concat(locations, choices) {
		if value := os.Getenv(name); value != "" {
			t.env[name] = value
		}
	}
	maps.Copy(t.env, job.Env)

	for _, name := range locations {
		if dir, err := filepath.EvalSymlinks(t.env[name]); err == nil && filepath.IsAbs(dir) && !t.shared(dir) {
			t.addInstallation(t.env[name])
		}
	}
	for _, dir := range filepath.SplitList(t.env["PATH"]) {
		t.addPrograms(dir)
	}
	return t, t.linkHome(scratch)
}

// linkHome makes the job's home lead to the toolchains in the user's.
func (t *toolchains) linkHome(scratch string) error {
	for _, name := range inHome {
		from, to := filepath.Join(scratch, name), filepath.Join(t.home, name)
		if _, err := os.Stat(to); err != nil || t.home == "" {
			continue
		}
		t.readable = append(t.readable, to)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(from), 0o700), os.Symlink(to, from)); err != nil {
			return fmt.Errorf("make the job's home folder: %w", err)
		}
	}
	return nil
}

// addPrograms adds a folder in PATH, and the installations that its programs belong to.
func (t *toolchains) addPrograms(dir string) {
	actual, err := filepath.EvalSymlinks(dir)
	if err != nil || !filepath.IsAbs(dir) || t.shared(actual) || inSystem(actual) && actual != "/usr/local/bin" {
		return
	}
	t.readable = append(t.readable, dir)
	t.addOwner(actual)
	entries, _ := os.ReadDir(actual)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(actual, entry.Name())
		program, err := filepath.EvalSymlinks(link)
		if err != nil || filepath.Dir(program) == actual {
			continue
		}
		if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			t.readable = append(t.readable, program)
			t.addOwner(filepath.Dir(program))
			// The link may pass through others, as one into a virtual environment does.
			if next, err := os.Readlink(link); err == nil && filepath.IsAbs(next) {
				t.readable = append(t.readable, next)
			}
		}
	}
}

// addOwner adds the installation, if any, that a folder of programs is part of.
func (t *toolchains) addOwner(dir string) {
	root := filepath.Dir(dir)
	if t.seen[root] || t.shared(root) || inSystem(root) {
		return
	}
	t.seen[root] = true
	if strings.Contains(root, "/lib/node_modules/") || slices.ContainsFunc(signs, func(sign string) bool {
		_, err := os.Lstat(filepath.Join(root, sign))
		return err == nil
	}) {
		t.addInstallation(root)
	}
}

func (t *toolchains) addInstallation(root string) {
	t.readable = append(t.readable, root)
	for _, name := range credentials {
		t.secret = append(t.secret, filepath.Join(root, name))
	}
}

// shared reports whether dir holds much besides programs, whatever PATH says.
func (t *toolchains) shared(dir string) bool {
	return within(t.home, dir) || within(filepath.Clean(os.TempDir()), dir) || dir == "/tmp" ||
		filepath.Dir(dir) == "/home" || filepath.Base(dir) == ".local"
}

func inSystem(path string) bool {
	return slices.ContainsFunc(system, func(dir string) bool { return within(path, dir) })
}

// goModules returns the user's module cache, or nothing without Go.
var goModules = sync.OnceValue(func() string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "go", "env", "GOMODCACHE")
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "GOTOOLCHAIN=local")
	out, _ := cmd.Output()
	if dir := strings.TrimSpace(string(out)); isDir(dir) {
		return dir
	}
	return ""
})
