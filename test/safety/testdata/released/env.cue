name: "released"
secrets: pw: env: "PW"
nodes: [string]: {kind: "terraform", source: "./m"}
nodes: {
	hidden: vars: {keys: ["a", "b"], password: secrets.pw.value}
	after: {movedFrom: "before", vars: keys: ["w", "x"]}
	new: vars: keys: [after.outputs.id]
}
