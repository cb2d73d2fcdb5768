package schemas

// #Env is the top level of an environment. Any other field is yours to use.
#Env: {
	// The environment's name, under which its state is kept.
	name!: string
	// The clusters, infrastructure and workloads, by name.
	nodes?: [string]: {
		kind: string
		for name, schema in #Kinds if name == kind {schema}
	}
	// Where state is kept, and how it is encrypted.
	state?: #State
	// Limits on how many nodes change at once. A node joins one with `group`.
	groups?: [string]: #Group
	// Values from outside the file, read as `secrets.NAME.value`.
	secrets?: [string]: #Secret
	// Settings of orchestrate itself.
	orchestrate?: #Settings
	...
}

// #Settings are those of orchestrate itself.
#Settings: {
	// The record of past runs, which `history`, `why` and `--revision` read.
	history?: {
		// How many runs are kept. The default is 100. With 0, no more are recorded.
		keep?: int & >=0
	}
}

// #State says where state is kept. No field may use an output or a secret.
#State: {
	// "s3://bucket/prefix". The default is .orchestrate/ beside the file.
	url?: string
	// Encrypts state and saved plans with age, for recipients or a passphrase.
	encryption?: {
		// The age public keys that may read them.
		recipients?: [...string]
		// Where the private key of one recipient is read.
		identity?: #SecretSource
		// Where the passphrase is read.
		passphrase?: #SecretSource
	}
	// Asks S3 to encrypt every object, Terraform's states and locks among them.
	serverSideEncryption?: {
		// With S3's own keys, or with KMS.
		algorithm!: "AES256" | "aws:kms"
		// The ID, ARN or alias of a KMS key. The default is the account's aws/s3.
		kmsKeyID?: string & !=""
	}
}

// #Group limits how many of its members change at once. A failure stops the group.
#Group: {
	// The most members that may change at once.
	limit!: int & >=1
	// The members that go first. The others follow by name, each after those it needs.
	order?: [...string]
}

// #SecretSource says where a secret is read. Set one of its fields.
#SecretSource: {
	// An environment variable.
	env?: string
	// A file, relative to the environment's directory.
	file?: string
}

// #Secret is a value that is never shown, nor is anything derived from it. Set one
// source. A program or a service is asked once, and only if a selected node needs it.
#Secret: {
	#SecretSource

	// A program that prints the secret. It runs in the environment's directory,
	// without a shell. A list is short for `{command: LIST}`.
	exec?: [string, ...string] | {
		// The program and its arguments.
		command!: [string, ...string]
		// More environment variables.
		env?: [string]: string
	}
	// A file that the program `sops` decrypts.
	sops?: {
		// The file, relative to the environment's directory.
		file!: string & !=""
		// The value inside it, as "db.password" or ["db", "password"]. The default
		// is the whole file.
		key?: #KeyPath
	}
	// A secret in AWS Secrets Manager.
	secretsManager?: {
		#AWSSecret

		// The label of a version. The default is "AWSCURRENT".
		versionStage?: string & !=""
	}
	// A parameter in AWS Systems Manager, which is decrypted if it is a SecureString.
	ssm?: #AWSSecret

	// The secret itself. Refer to it; do not set it.
	value?: string
}

// #AWSSecret says where AWS keeps a secret.
#AWSSecret: {
	// Its name or ARN.
	name!: string & !=""
	// The value inside it, if it is a JSON document. The default is the whole.
	key?: #KeyPath
	// The default is the ARN's region, or else that of the profile or AWS_REGION.
	region?: string & !=""
	// A profile of the AWS configuration files, in place of the usual credentials.
	profile?: string & !=""
}

// #KeyPath leads into a document: keys joined by dots, or a list for keys that hold one.
#KeyPath: string | [...string | int]
