package tool

// These tools are carried out by the runtime itself, since they work on a task's own state.

// AskUser returns the built-in ask_user. A call parks the task, for as long as
// it takes, until a person answers.
func AskUser() Tool {
	return native("ask_user", "Ask the user a question and wait for the answer. Use it only for what you cannot find out yourself.",
		`{"question":{"type":"string","minLength":1}},"required":["question"]`)
}

// Remember returns the built-in remember. Its writes are private until the task succeeds.
func Remember() Tool {
	t := native("remember", "Keep something for later. A path starts with its scope: task/ for notes that outlast your context, "+
		"run/ for the other tasks of this run, agent/ (the default) for your later tasks, tenant/ for every agent. Recall an entry before you replace it.",
		`{"text":{"type":"string"},"path":{"type":"string","description":"Such as agent/customers/acme. Leave it out for a new entry."},`+
			`"scope":{"enum":["task","run","agent","tenant"]},"kind":{"type":"string","description":"semantic (the default), episodic or observation."},`+
			`"links":{"type":"array","items":{"type":"object","properties":{"to":{"type":"string"},"relation":{"type":"string"}},"required":["to"]}},`+
			`"forget":{"type":"boolean","description":"Delete the entry at path."}}`)
	t.Serial = true
	return t
}

// Recall returns the built-in recall. An agent that has it is also told what memory
// holds on each message that it gets. Any agent gets it for its own past, once some of that has left its context.
func Recall() Tool {
	t := native("recall", "Search memory and your own earlier steps, read one entry by path, or bring back one earlier result by id.",
		`{"query":{"type":"string"},"path":{"type":"string"},"id":{"type":"string"},`+
			`"hops":{"type":"integer","minimum":0,"maximum":5,"description":"With path: also the entries within so many links."}}`)
	t.Serial = true
	return t
}

// ReadOutput returns the tool that reads the rest of a long result. An agent gets it once it has one.
func ReadOutput() Tool {
	return native("read_output", "Read a part of an earlier result that was too long to show whole.",
		`{"blob":{"type":"string"},"offset":{"type":"integer","minimum":0,"description":"The byte to start at."}},"required":["blob"]`)
}

// Publish returns the built-in publish, for the agents of a workflow.
func Publish() Tool {
	return native("publish", "Send a message to the other agents of this run that listen on a channel.",
		`{"channel":{"type":"string","minLength":1,"maxLength":200},"text":{"type":"string","maxLength":32000},`+
			`"ttl_seconds":{"type":"integer","minimum":1,"maximum":86400,"default":600}},"required":["channel","text"]`)
}

// Listen returns the built-in listen, which parks the task until a message comes or its time is up.
func Listen() Tool {
	t := native("listen", "Wait for the next message on a channel of this run.",
		`{"channel":{"type":"string","minLength":1,"maxLength":200},"from":{"type":"string","description":"Only from the step of this name."},`+
			`"timeout_seconds":{"type":"integer","minimum":1,"maximum":86400,"default":600}},"required":["channel"]`)
	t.Serial = true
	return t
}

// SignOff returns the tool that a workflow's sign-off steps call. It always asks a person.
func SignOff() Tool { return native("sign_off", "", `{"text":{"type":"string"}}`) }

func native(name, description, properties string) Tool {
	return Tool{Contract: Contract{
		Name: name, Description: description, Input: []byte(`{"type":"object","properties":` + properties + `}`),
		Effect: Read, Timeout: DefaultTimeout, Pinned: true, Native: true,
	}}
}
