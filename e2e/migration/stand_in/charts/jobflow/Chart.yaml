apiVersion: v2
name: jobflow
version: 1.0.0
