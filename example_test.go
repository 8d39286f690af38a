package agentos_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A critical tool waits for a person, and the wait outlives the process.
func Example() {
	ctx, home := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(home)

	refund := tool.Func("refund", "Refund an order.", tool.Critical,
		func(_ context.Context, in struct{ Order int }) (string, error) {
			fmt.Println("refunding order", in.Order)
			return "refunded", nil
		})
	cfg := agentos.Config{Home: home, Agents: []agentos.Agent{{
		Name:  "support",
		Tools: []tool.Tool{refund},
		// A real program has a real model here, such as openai.New(openai.Config{Model: "gpt-4o"}).
		Model: script.New(script.Call("refund", `{"Order": 42}`), script.Say("Order 42 is refunded.")),
	}}}

	rt := must(agentos.Open(ctx, cfg))
	status := must(must(rt.Start(ctx, "support", "refund order 42")).Wait(ctx))
	fmt.Println(status.Reason)
	rt.Close()

	rt = must(agentos.Open(ctx, cfg)) // days later
	defer rt.Close()
	run := must(rt.Decide(ctx, status.ID, agentos.Decision{Verdict: agentos.Approve}))
	fmt.Println(must(run.Wait(ctx)).Text())

	// Output:
	// waits for approval of refund
	// refunding order 42
	// Order 42 is refunded.
}

func ExampleRun_Events() {
	ctx, home := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(home)

	clock := tool.Func("clock", "Tell the time.", tool.Read, func(context.Context, struct{}) (string, error) { return "noon", nil })
	rt := must(agentos.Open(ctx, agentos.Config{Home: home, Agents: []agentos.Agent{{
		Name:  "assistant",
		Tools: []tool.Tool{clock},
		Model: script.New(script.Call("clock", `{}`), script.Say("It is noon.")),
	}}}))
	defer rt.Close()

	for event, err := range must(rt.Start(ctx, "assistant", "What time is it?")).Events(ctx) {
		switch data := must(event, err).Data.(type) {
		case journal.ToolFinished:
			fmt.Println(data.Tool, "said", data.Output)
		case journal.TaskEnded:
			fmt.Println(data.State, data.Output)
		}
	}

	// Output:
	// clock said noon
	// completed "It is noon."
}
