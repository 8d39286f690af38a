// Command agentos runs LLM agents that survive crashes and wait for people.
package main

import (
	"os"

	"github.com/agentos/agentos/internal/cli"
)

func main() { os.Exit(cli.Main()) }
