package journal

// A Snapshot names a task's edits at one moment. The zero Snapshot has none.
type Snapshot struct {
	// Blob holds a list of [Edit] as JSON.
	Blob  string `json:"blob,omitzero"`
	Files int    `json:"files"`
}

// StageRefreshed says that the stage now holds the task's edits on top of the
// workspace as it is now, ready to be checked.
type StageRefreshed struct {
	Stage Snapshot `json:"stage"`
	// Dropped lists the changes that did not survive that.
	Dropped []string `json:"dropped,omitempty"`
	// Check is set if the stage's check is called next.
	Check bool `json:"check,omitzero"`
}

// StageFailed says that the stage could not be opened, refreshed or landed.
// Nothing of it is in the workspace, unless Reason says so.
type StageFailed struct {
	Reason string `json:"reason"`
	// Conflict is set if the cause is a person's edit.
	Conflict bool   `json:"conflict,omitzero"`
	Spend    *Spend `json:"spend,omitzero"`
}

// CommitStarted is on disk before the first file lands. From here a task only
// goes on to [CommitFinished], or undoes its work and says [StageFailed].
type CommitStarted struct {
	Stage Snapshot `json:"stage"`
}

// CommitFinished says that all of the edits have landed.
type CommitFinished struct {
	// Commit is the git commit, if they went to a branch.
	Commit string `json:"commit,omitzero"`
}

// PhaseEntered moves a task on to its agent's next [Phase].
type PhaseEntered struct {
	Name         string `json:"name"`
	Instructions string `json:"instructions"`
}

// Changes is what has become of a task's edits.
type Changes struct {
	Snapshot
	// Sealed is set once the task has begun to commit anything, and can only go on.
	Sealed bool `json:"sealed,omitzero"`
	// Landing is set from [CommitStarted] on, and Landed from [CommitFinished].
	Landing bool   `json:"landing,omitzero"`
	Landed  bool   `json:"landed"`
	Commit  string `json:"commit,omitzero"`
}

// Apply folds in an event.
func (c *Changes) Apply(p Payload) {
	switch p := p.(type) {
	case TaskCreated:
		*c = Changes{Snapshot: p.Stage}
	case ToolFinished:
		if p.Stage != nil {
			c.Snapshot = *p.Stage
		}
	case StepSettled:
		if p.Stage != nil {
			c.Snapshot = *p.Stage
		}
	case ToolProbed:
		if p.Stage != nil {
			c.Snapshot = *p.Stage
		}
	case StageRefreshed:
		c.Snapshot = p.Stage
	case StageFailed:
		c.Sealed, c.Landing = false, false
	case MemoryCommitting:
		c.Sealed = true
	case MemoryCommitted:
		c.Sealed = len(p.Stale) == 0
	case CommitStarted:
		c.Snapshot, c.Sealed, c.Landing = p.Stage, true, true
	case TaskEnded:
		c.Sealed, c.Landing = false, false
	case CommitFinished:
		c.Landed, c.Commit = true, p.Commit
	}
}
