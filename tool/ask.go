package tool

// AskUser returns the built-in ask_user. A call parks the task, for as long as
// it takes, until a person answers.
func AskUser() Tool {
	return Tool{Contract: Contract{
		Name:        "ask_user",
		Description: "Ask the user a question and wait for the answer. Use it only for what you cannot find out yourself.",
		Input:       []byte(`{"type":"object","properties":{"question":{"type":"string","minLength":1}},"required":["question"]}`),
		Effect:      Read,
		Pinned:      true,
		Asks:        true,
	}}
}
