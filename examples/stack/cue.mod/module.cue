module: "example.com/stack"
language: version: "v0.16.0"
