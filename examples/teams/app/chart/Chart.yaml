apiVersion: v2
name: shop
description: A stand-in for an application with a schema, a network and a secret.
version: 0.1.0
appVersion: "1.29"
