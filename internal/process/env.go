package process

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

var (
	inherited = []string{"PATH", "HOME", "LANG", "LANGUAGE", "TZ", "TMPDIR"}
	// Without these, Windows programs cannot find the system, a shell or a home.
	inheritedOnWindows = []string{
		"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROGRAMDATA",
		"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERPROFILE", "WINDIR",
	}
	shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// Environ returns an environment that holds none of this process's secrets: its
// PATH, HOME, locale and what the OS needs, followed by extra. Where a name
// repeats, a program sees the last value.
func Environ(extra map[string]string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !inherits(name)
	})
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		env = append(env, name+"="+extra[name])
	}
	return env
}

func inherits(name string) bool {
	if runtime.GOOS == "windows" {
		name = strings.ToUpper(name)
		if slices.Contains(inheritedOnWindows, name) {
			return true
		}
	}
	return slices.Contains(inherited, name) || strings.HasPrefix(name, "LC_")
}

// checkEnv refuses the names that a shell would silently drop.
func checkEnv(env []string) error {
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); !shellName.MatchString(name) {
			return fmt.Errorf("%q cannot name an environment variable: use letters, digits and _", name)
		}
	}
	return nil
}
