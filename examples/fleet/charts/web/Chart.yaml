apiVersion: v2
name: web
description: A web server for the pages in a ConfigMap.
version: 0.1.0
