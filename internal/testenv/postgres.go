package testenv

import (
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
)

// A PostgresServer lasts as long as the test that started it.
type PostgresServer struct {
	URL string

	t             testing.TB
	data, address string
	settings      []string
	stop          func()
	databases     atomic.Int64
}

// StartPostgres starts an empty server. It syncs nothing, unless a setting such as "fsync=on" says so.
func StartPostgres(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	s := &PostgresServer{t: t, data: t.TempDir()}
	for _, setting := range append([]string{"fsync=off", "max_connections=300"}, settings...) {
		s.settings = append(s.settings, "-c", setting)
	}
	initdb := exec.Command(server(t, "initdb"), "-D", s.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	initdb.SysProcAttr = unprivileged()
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Start()
	s.URL = "postgres://postgres@" + s.address + "/postgres?sslmode=disable"
	return s
}

// Start starts it again after Stop, at the same address.
func (s *PostgresServer) Start() {
	s.t.Helper()
	command := append([]string{server(s.t, "postgres"), "-D", s.data, "-h", "127.0.0.1", "-k", ""}, s.settings...)
	s.address, s.stop = serve(s.t, s.address, "ready to accept connections", "QUIT", append(command, "-p")...)
}

// Stop ends it as a crash would, so that it must recover from its log.
func (s *PostgresServer) Stop() { s.stop() }

// Database makes another empty database, and returns its URL.
func (s *PostgresServer) Database() (string, error) {
	name := fmt.Sprint("test", s.databases.Add(1))
	if out, err := exec.Command(server(s.t, "psql"), "-X", "-c", "CREATE DATABASE "+name+" STRATEGY FILE_COPY", s.URL).CombinedOutput(); err != nil {
		return "", fmt.Errorf("create a database: %w: %s", err, out)
	}
	return strings.Replace(s.URL, "/postgres?", "/"+name+"?", 1), nil
}

// Dump returns all that one of its databases holds, as SQL.
func (s *PostgresServer) Dump(url string) ([]byte, error) {
	return exec.Command(server(s.t, "pg_dump"), url).Output()
}
