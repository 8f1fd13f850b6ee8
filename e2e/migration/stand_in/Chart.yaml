apiVersion: v2
name: volcano
version: 1.15.1
description: A stand-in for Volcano's chart, with its object names, selectors, hook and CRDs as templates.
