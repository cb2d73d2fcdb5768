package schemas

// A program of yours, such as a migration. Its outputs are the JSON object that it writes.
#Kinds: command: {
	#Node
	kind:    "command"
	timeout: *"30m" | _

	// The program and its arguments, none of which may be secret. It runs in the
	// environment's directory, without a shell, when it or `inputs`, `env` or `files` change.
	// After a crash or a failure it runs again, so it must be safe to repeat.
	up!: [string, ...string]
	// What undoes it, when the node is deleted. Without it, only the record goes.
	down?: [string, ...string]
	// A program that changes nothing, and exits with 0 when the node is healthy.
	check?: [string, ...string]
	// Values that the programs read, as JSON, from the file $ORCHESTRATE_INPUTS.
	inputs?: {...}
	// More environment variables.
	env?: [string]: string
	// Files, directories or glob patterns whose change runs `up` again. The script that
	// `up` names counts as one.
	files?: [...string & !=""]
	// The names of the outputs that are secret.
	secretOutputs?: [...string]
	// Run only when this other node exists and is about to change, and before it does.
	before?: string & !=""
	// Where the work is done, if not on this machine.
	runner?: #Runner
}
