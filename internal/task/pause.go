package task

// Pause is a run's stop for something that only a person can settle.
type Pause struct {
	// Reason is short and fixed, such as "work left uncommitted".
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	TaskID ID     `json:"task_id,omitempty"`
	// Ways are the commands that get the user out of it.
	Ways []Way `json:"ways"`
}

// Way is a command and what it is for.
type Way struct {
	To      string `json:"to"`
	Command string `json:"command"`
}
