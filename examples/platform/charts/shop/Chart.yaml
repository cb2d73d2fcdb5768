apiVersion: v2
name: shop
description: A stand-in for an application that needs a database.
version: 0.1.0
appVersion: "1.29"
