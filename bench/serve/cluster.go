//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// A cluster is nodes on a database of their own, with a model that says when it is called.
type cluster struct {
	site   site
	url    string
	called chan time.Time
	nodes  []server
}

// onCluster runs fn on some nodes, each with so many slots, whose model takes a time to answer.
func onCluster(nodes, slots int, latency time.Duration, fn func(*cluster)) {
	if *database == "" {
		log.Fatal("give -database")
	}
	ctx, name, u := context.Background(), "bench_"+strings.ToLower(rand.Text()), must(url.Parse(*database))
	admin := must(pgx.Connect(ctx, *database))
	defer admin.Close(ctx)
	must(admin.Exec(ctx, "CREATE DATABASE "+name))
	defer func() { must(admin.Exec(ctx, "DROP DATABASE "+name+" WITH (FORCE)")) }()
	u.Path = name
	c := &cluster{url: u.String(), called: make(chan time.Time, 1<<16)}
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.Copy(io.Discard, r.Body))
		c.called <- time.Now()
		select {
		case <-time.After(latency):
		case <-r.Context().Done():
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, chunk, `{"content": "Done."}`, "stop")
	}))
	defer model.Close()
	c.site = newSite("cluster", model.URL, "Be brief.")
	config := filepath.Join(string(c.site), "agentos.yaml")
	check(os.WriteFile(config, fmt.Appendf(must(os.ReadFile(config)), "limits: {running: %d}\n", slots), 0o600))
	defer func() {
		for _, node := range c.nodes {
			node.stop(os.Kill)
		}
		check(os.RemoveAll(c.site.home()))
	}()
	for range nodes {
		c.add()
	}
	fn(c)
}

// add starts a node with a state folder of its own, so that the others know of it only through the database.
func (c *cluster) add() {
	node := c.site.serve("--database", c.url, "--home", filepath.Join(c.site.home(), fmt.Sprint(len(c.nodes))))
	for c.nodes = append(c.nodes, node); strings.Count(node.get("/v1/nodes"), `"worker"`) < len(c.nodes); {
		time.Sleep(10 * time.Millisecond)
	}
}

// scaling submits all runs to one node, and times them from the first submission to the last end.
func scaling() {
	const runs, slots, latency = 1280, 16, 200 * time.Millisecond
	rates := map[int]float64{}
	for _, nodes := range []int{1, 2, 4} {
		onCluster(nodes, slots, latency, func(c *cluster) {
			rates[nodes] = runs / timed(func() {
				c.nodes[0].start(runs)
				for range runs {
					<-c.called
				}
				for strings.Contains(c.nodes[0].get("/v1/runs?state=ready&state=running&limit=1"), `"id"`) {
					time.Sleep(5 * time.Millisecond)
				}
			}).Seconds()
		})
	}
	report(rates[4] >= 3.5*rates[1], "runs a second with %d slots a node and a %s model: %.0f on one node, %.0f on two, %.0f on four: %.2fx",
		slots, latency, rates[1], rates[2], rates[4], rates[4]/rates[1])
}

// pickUp times a run from before its request is sent until its model is called.
func pickUp() {
	onCluster(3, 16, 0, func(c *cluster) {
		var times []time.Duration
		for i := range 100 {
			time.Sleep(100 * time.Millisecond)
			began := time.Now()
			c.nodes[i%3].start(1)
			times = append(times, (<-c.called).Sub(began))
		}
		slices.Sort(times)
		report(times[94] <= 20*time.Millisecond, "an idle cluster of three starts a run in %s; 95 of 100 within %s, the slowest in %s",
			median(times), times[94].Round(10*time.Microsecond), times[99].Round(10*time.Microsecond))
	})
}

// takeover times 100 calls that would last an hour, from the signal to their node until all have been made again.
func takeover() {
	const runs = 100
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		onCluster(1, runs, time.Hour, func(c *cluster) {
			all := func() {
				for range runs {
					<-c.called
				}
			}
			c.nodes[0].start(runs)
			all()
			c.add()
			check(c.nodes[0].Process.Signal(signal))
			took := timed(all)
			report(took <= 15*time.Second, "%d tasks of a node that is %s go on after %s", runs, signal, took.Round(10*time.Millisecond))
		})
	}
}
