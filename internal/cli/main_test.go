package cli_test

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/cli"
	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/postgres"
)

// TestMain puts this binary on PATH as agentos.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"agentos": func() { os.Exit(cli.Main()) }})
}

var (
	//go:embed testdata/agentos.yaml
	sharedConfig []byte
	//go:embed testdata/effect.sh
	effectScript []byte
)

// furnish gives a folder the config and the tool that the tests share.
func furnish(dir string) error {
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "agentos.yaml"), sharedConfig, 0o600),
		os.WriteFile(filepath.Join(dir, "effect.sh"), effectScript, 0o600))
}

// environment has nothing of the developer's but PATH, and no address but the mock's.
func environment(dir string, s *mock.Server) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "AGENTOS_HOME=" + filepath.Join(dir, "state"),
		"MOCK=" + s.URL, "OPENAI_BASE_URL=" + s.URL + "/v1", "OPENAI_API_KEY=" + mock.Key, "GORACE=atexit_sleep_ms=0",
	}
}

func eventually(done func() bool) error {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("gave up waiting")
		}
	}
	return nil
}

// read returns nothing for a file that does not exist yet.
func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// openState opens a database, or else a state folder.
func openState(home, database string) (*agentos.Runtime, error) {
	cfg := agentos.Config{Home: home}
	if database != "" {
		cfg.Cluster.Open = func(ctx context.Context, home string) (journal.Cluster, error) {
			return postgres.Open(ctx, database, home)
		}
	}
	return agentos.Open(context.Background(), cfg)
}

func runs(home, database string) ([]agentos.Status, error) {
	rt, err := openState(home, database)
	if err != nil {
		return nil, err
	}
	defer rt.Close()
	return rt.Runs(context.Background(), journal.Filter{})
}
