package journal

// This file names every event, and says how it is treated.

var payloads = index(
	TaskCreated{}, TaskClaimed{}, TaskParked{}, TaskDelayed{}, TimerFired{},
	TaskEnded{}, PauseRequested{}, ResumeRequested{}, CancelRequested{}, MessageReceived{},
	ModelRequested{}, ModelDelta{}, ModelReplied{}, ModelFailed{}, ModelInterrupted{},
	AnswerReturned{}, FilesDropped{}, ToolStarted{}, ToolInterrupted{}, ToolProbing{},
	ToolProbed{}, ToolFinished{}, ToolYielded{}, ApprovalRequested{}, ApprovalAnswered{},
	StageRefreshed{}, StageFailed{}, CommitStarted{}, CommitFinished{}, PhaseEntered{},
	ContextSwapped{}, MemoryRecalled{}, MemoryCommitting{}, MemoryCommitted{}, StepOpened{},
	StepStarted{}, StepReused{}, StepWaiting{}, StepResumed{}, StepEnded{},
	StepSettled{}, StepClosed{}, StepReopened{}, StepsReset{}, StepsSignalled{},
	PlanFinished{}, MessagePublished{}, ToolListening{}, StepListening{}, MessageDelivered{},
	TaskExpired{}, ModelRouted{}, PolicyAdopted{}, BudgetExhausted{}, BreakerTripped{},
	ModelVoted{}, CommitJudged{}, ApprovalExpired{}, AnswerPassed{}, CallbackReceived{},
)

// Type implements [Payload].
func (TaskCreated) Type() Type { return Type{Name: "task.created", History: true} }

// Type implements [Payload].
func (TaskClaimed) Type() Type { return Type{Name: "task.claimed"} }

// Type implements [Payload].
func (TaskParked) Type() Type { return Type{Name: "task.parked"} }

// Type implements [Payload].
func (TaskDelayed) Type() Type { return Type{Name: "task.delayed"} }

// Type implements [Payload].
func (TimerFired) Type() Type { return Type{Name: "timer.fired"} }

// Type implements [Payload].
func (TaskEnded) Type() Type { return Type{Name: "task.ended"} }

// Type implements [Payload].
func (PauseRequested) Type() Type { return Type{Name: "pause.requested", Outside: true} }

// Type implements [Payload].
func (ResumeRequested) Type() Type { return Type{Name: "resume.requested", Outside: true} }

// Type implements [Payload].
func (CancelRequested) Type() Type { return Type{Name: "cancel.requested", Outside: true} }

// Type implements [Payload].
func (MessageReceived) Type() Type {
	return Type{Name: "message.received", History: true, Outside: true}
}

// Type implements [Payload].
func (ModelRequested) Type() Type { return Type{Name: "model.requested"} }

// Type implements [Payload].
func (ModelDelta) Type() Type { return Type{Name: "model.delta", Transient: true} }

// Type implements [Payload].
func (ModelReplied) Type() Type { return Type{Name: "model.replied", History: true} }

// Type implements [Payload].
func (ModelFailed) Type() Type { return Type{Name: "model.failed"} }

// Type implements [Payload].
func (ModelInterrupted) Type() Type { return Type{Name: "model.interrupted"} }

// Type implements [Payload].
func (AnswerReturned) Type() Type { return Type{Name: "answer.returned", History: true} }

// Type implements [Payload].
func (FilesDropped) Type() Type { return Type{Name: "files.dropped", History: true} }

// Type implements [Payload].
func (ToolStarted) Type() Type { return Type{Name: "tool.started"} }

// Type implements [Payload].
func (ToolInterrupted) Type() Type { return Type{Name: "tool.interrupted"} }

// Type implements [Payload].
func (ToolProbing) Type() Type { return Type{Name: "tool.probing"} }

// Type implements [Payload].
func (ToolProbed) Type() Type { return Type{Name: "tool.probed"} }

// Type implements [Payload].
func (ToolFinished) Type() Type { return Type{Name: "tool.finished", History: true} }

// Type implements [Payload].
func (ToolYielded) Type() Type { return Type{Name: "tool.yielded"} }

// Type implements [Payload].
func (ApprovalRequested) Type() Type { return Type{Name: "approval.requested"} }

// Type implements [Payload].
func (ApprovalAnswered) Type() Type {
	return Type{Name: "approval.answered", History: true, Outside: true}
}

// Type implements [Payload].
func (StageRefreshed) Type() Type { return Type{Name: "stage.refreshed"} }

// Type implements [Payload].
func (StageFailed) Type() Type { return Type{Name: "stage.failed"} }

// Type implements [Payload].
func (CommitStarted) Type() Type { return Type{Name: "commit.started"} }

// Type implements [Payload].
func (CommitFinished) Type() Type { return Type{Name: "commit.finished"} }

// Type implements [Payload].
func (PhaseEntered) Type() Type { return Type{Name: "phase.entered", History: true} }

// Type implements [Payload].
func (ContextSwapped) Type() Type { return Type{Name: "context.swapped", History: true} }

// Type implements [Payload].
func (MemoryRecalled) Type() Type { return Type{Name: "memory.recalled", History: true} }

// Type implements [Payload].
func (MemoryCommitting) Type() Type { return Type{Name: "memory.committing"} }

// Type implements [Payload].
func (MemoryCommitted) Type() Type { return Type{Name: "memory.committed"} }

// Type implements [Payload].
func (StepOpened) Type() Type { return Type{Name: "step.opened"} }

// Type implements [Payload].
func (StepStarted) Type() Type { return Type{Name: "step.started"} }

// Type implements [Payload].
func (StepReused) Type() Type { return Type{Name: "step.reused"} }

// Type implements [Payload].
func (StepWaiting) Type() Type { return Type{Name: "step.waiting", Outside: true} }

// Type implements [Payload].
func (StepResumed) Type() Type { return Type{Name: "step.resumed", Outside: true} }

// Type implements [Payload].
func (StepEnded) Type() Type { return Type{Name: "step.ended", Outside: true} }

// Type implements [Payload].
func (StepSettled) Type() Type { return Type{Name: "step.settled"} }

// Type implements [Payload].
func (StepClosed) Type() Type { return Type{Name: "step.closed"} }

// Type implements [Payload].
func (StepReopened) Type() Type { return Type{Name: "step.reopened", Outside: true} }

// Type implements [Payload].
func (StepsReset) Type() Type { return Type{Name: "steps.reset"} }

// Type implements [Payload].
func (StepsSignalled) Type() Type { return Type{Name: "steps.signalled"} }

// Type implements [Payload].
func (PlanFinished) Type() Type { return Type{Name: "plan.finished"} }

// Type implements [Payload].
func (MessagePublished) Type() Type { return Type{Name: "message.published", Outside: true} }

// Type implements [Payload].
func (ToolListening) Type() Type { return Type{Name: "tool.listening"} }

// Type implements [Payload].
func (StepListening) Type() Type { return Type{Name: "step.listening", Outside: true} }

// Type implements [Payload].
func (MessageDelivered) Type() Type { return Type{Name: "message.delivered", Outside: true} }

// Type implements [Payload].
func (TaskExpired) Type() Type { return Type{Name: "task.expired"} }

// Type implements [Payload].
func (ModelRouted) Type() Type { return Type{Name: "model.routed"} }

// Type implements [Payload].
func (PolicyAdopted) Type() Type { return Type{Name: "policy.adopted"} }

// Type implements [Payload].
func (BudgetExhausted) Type() Type { return Type{Name: "budget.exhausted"} }

// Type implements [Payload].
func (BreakerTripped) Type() Type { return Type{Name: "breaker.tripped", History: true} }

// Type implements [Payload].
func (ModelVoted) Type() Type { return Type{Name: "model.voted"} }

// Type implements [Payload].
func (CommitJudged) Type() Type { return Type{Name: "commit.judged"} }

// Type implements [Payload].
func (ApprovalExpired) Type() Type { return Type{Name: "approval.expired", History: true} }

// Type implements [Payload].
func (AnswerPassed) Type() Type { return Type{Name: "answer.passed"} }

// Type implements [Payload].
func (CallbackReceived) Type() Type { return Type{Name: "callback.received", Outside: true} }
