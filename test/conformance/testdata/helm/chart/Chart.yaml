apiVersion: v2
name: maps
version: 1.0.0
