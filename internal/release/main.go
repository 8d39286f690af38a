// Release builds the archives of the commit that is checked out: see docs/install.md.
// One commit and one version of Go give the same bytes.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos/internal/version"
)

const program = "./cmd/agentos"

var targets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

// shipped selects the tracked files that go beside the binary.
var shipped = []string{"README.md", "CHANGELOG.md", "LICENSE*", "docs", "examples", "deploy", ":!*_test.go"}

func main() {
	log.SetFlags(0)
	out := flag.String("out", "dist", "the `folder` for the archives")
	only := flag.String("only", strings.Join(targets, ","), "the `targets` to build")
	flag.Parse()
	if err := release(*out, strings.Split(*only, ",")); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(out string, only []string) error {
	for _, target := range only {
		if !slices.Contains(targets, target) {
			return fmt.Errorf("there is no target %q: choose from %s", target, strings.Join(targets, ", "))
		}
	}
	if _, err := os.Stat(program); err != nil {
		return fmt.Errorf("run it in the top folder of the checkout: %w", err)
	}
	if changed, err := run(nil, "git", "status", "--porcelain"); err != nil {
		return err
	} else if changed != "" {
		return fmt.Errorf("a release is built from a commit: commit or remove these first\n%s", changed)
	}
	committed, err := run(nil, "git", "log", "-1", "--no-show-signature", "--format=%ct")
	if err != nil {
		return err
	}
	seconds, err := strconv.ParseInt(committed, 10, 64)
	if err != nil {
		return err
	}
	common, err := tracked()
	if err != nil {
		return err
	}
	common = append(common, completions()...)
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range only {
		name, data, err := pack(target, common, time.Unix(seconds, 0).UTC())
		if err == nil {
			err = os.WriteFile(filepath.Join(out, name), data, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
		log.Printf("%s, %d MB", filepath.Join(out, name), len(data)/1e6)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// pack builds one target, and returns its archive.
func pack(target string, common []file, at time.Time) (name string, data []byte, _ error) {
	binary, err := build(target)
	if err != nil {
		return "", nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return "", nil, err
	} else if version.Of(info) == version.Unknown {
		return "", nil, errors.New("the build has no version: use an ordinary clone, with its .git folder")
	}
	packages, err := linked(".", target)
	if err != nil {
		return "", nil, err
	}
	text, err := notices(packages)
	if err != nil {
		return "", nil, err
	}
	command, suffix, archive := "agentos", ".tar.gz", tarball
	if strings.HasPrefix(target, "windows/") {
		command, suffix, archive = "agentos.exe", ".zip", zipped
	}
	name = "agentos_" + version.Of(info) + "_" + strings.ReplaceAll(target, "/", "_")
	data, err = archive(name, append([]file{{command, 0o755, binary}, {"NOTICES.txt", 0o644, text}}, common...), at)
	return name + suffix, data, err
}

func build(target string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "agentos-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "agentos")
	if _, err := run(settings(target), "go", "build", "-trimpath", "-buildvcs=true", "-ldflags=-s", "-o", path, program); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// settings overrides what the builder's own environment could change in a binary.
func settings(target string) []string {
	system, arch, _ := strings.Cut(target, "/")
	return []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0"}
}

// tracked takes modes from git, because those on disk depend on the builder's system and umask.
func tracked() (files []file, _ error) {
	list, err := run(nil, "git", append([]string{"ls-files", "-z", "--stage", "--"}, shipped...)...)
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(list, "\x00"), "\x00") {
		f := file{mode: 0o644}
		if _, f.name, _ = strings.Cut(line, "\t"); strings.HasPrefix(line, "100755") {
			f.mode = 0o755
		}
		if f.data, err = os.ReadFile(f.name); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

// completions returns what `agentos completion` prints. The scripts ask the binary for all but its name.
func completions() []file {
	var bash, zsh, fish, powershell bytes.Buffer
	root := &cobra.Command{Use: "agentos"}
	_ = errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), // a buffer takes every write
		root.GenFishCompletion(&fish, true), root.GenPowerShellCompletionWithDesc(&powershell))
	return []file{
		{"completions/agentos.bash", 0o644, bash.Bytes()}, {"completions/_agentos", 0o644, zsh.Bytes()},
		{"completions/agentos.fish", 0o644, fish.Bytes()}, {"completions/agentos.ps1", 0o644, powershell.Bytes()},
	}
}

func run(env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", name, args[0], err)
	}
	return strings.TrimRight(string(out), "\r\n"), nil
}
